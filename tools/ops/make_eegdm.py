#!/usr/bin/env python3
"""Write tests/data/ops/eegdm.safetensors: PyTorch's results for a small EEGDM, and a sample by diffusers' scheduler."""

from functools import partial
from pathlib import Path
from unittest import mock

import seeded
import torch
from diffusers.schedulers import scheduling_ddpm
from eegdm_model import Backbone, seeded_model
from make_array_sweep import philox
from safetensors.torch import save_file

SHAPE, SEED = (2, 3, 40), 7


def noise(step: int, *_: object, **__: object) -> torch.Tensor:
    """What random_normal gives for the key (SEED, step)."""
    words = torch.tensor([philox([i, 0, 0, 0], [SEED, step]) for i in range(torch.Size(SHAPE).numel() // 2)])
    radius, turn = ((words >> 8).double() / 2**24).reshape(2, *SHAPE)
    return (-2 * (1 - radius).log()).sqrt() * (2 * torch.pi * turn).cos()


def sample(backbone: Backbone) -> torch.Tensor:
    scheduler = scheduling_ddpm.DDPMScheduler(50, beta_schedule="squaredcos_cap_v2", prediction_type="v_prediction")
    x = noise(50)
    for step in range(49, 0, -1):
        with mock.patch.object(scheduling_ddpm, "randn_tensor", partial(noise, step)):
            x = scheduler.step(backbone(x, step), step, x).prev_sample
    return x


def main() -> None:
    model = seeded_model(channels=3, width=16, modes=4, blocks=3, classifier_blocks=2).double()
    backbone, signal = model.extractor.model, seeded.tensor(SHAPE, 1).double()
    results = {"prediction": backbone(signal, 37), "logits": model(signal), "sample": sample(backbone)}
    results["logits of 17"] = model(seeded.tensor([17, 3, 1000], 2).double())
    path = Path(__file__).resolve().parents[2] / "tests/data/ops/eegdm.safetensors"
    save_file({name: y.float().contiguous() for name, y in results.items()}, path, {"torch": torch.__version__})


if __name__ == "__main__":
    main()
