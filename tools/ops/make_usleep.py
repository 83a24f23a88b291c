#!/usr/bin/env python3
"""Write tests/data/ops/usleep.safetensors: PyTorch's probabilities for seeded weights and recordings."""

from pathlib import Path

import seeded
import torch
from safetensors.torch import save_file
from usleep_model import EPOCH_SAMPLES, scaled, seeded_model


def recordings(count: int, epochs: int) -> torch.Tensor:
    """Noise off zero, with a spike to clip."""
    raw = seeded.tensor([count, 2, epochs * EPOCH_SAMPLES], epochs, 80, 15)
    raw.view(-1)[1000] = 1e5
    return raw.double()


def main() -> None:
    model = seeded_model().double()
    assert sum(parameter.numel() for parameter in model.parameters()) == 3_114_337
    results = {f"{n}x{epochs}": model(scaled(recordings(n, epochs))).float() for n, epochs in ((2, 1), (1, 5))}
    path = Path(__file__).resolve().parents[2] / "tests/data/ops/usleep.safetensors"
    save_file({name: result.contiguous() for name, result in results.items()}, path, {"torch": torch.__version__})


if __name__ == "__main__":
    main()
