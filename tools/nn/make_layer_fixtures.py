#!/usr/bin/env python3
"""Write tests/data/nn: a small PyTorch model of every layer, its outputs, and PEFT's with two adapters."""

from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional
from transformers.pytorch_utils import Conv1D

FOLDER = Path(__file__).resolve().parents[2] / "tests/data/nn"
HEADS = 2


def attend(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, causal: bool = False) -> torch.Tensor:
    q, k, v = (x.unflatten(2, (HEADS, -1)).transpose(1, 2) for x in (q, k, v))
    return functional.scaled_dot_product_attention(q, k, v, is_causal=causal).transpose(1, 2).flatten(2)


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.image = nn.Sequential(
            nn.Conv2d(3, 4, (3, 2), stride=2, padding=1, bias=False),
            nn.BatchNorm2d(4),
            nn.ConvTranspose2d(4, 6, 2, stride=2, groups=2),
            nn.GroupNorm(3, 6),
            nn.Flatten(2),
            nn.Conv1d(6, 8, 3, stride=4, groups=2),
            nn.ConvTranspose1d(8, 8, 2),
        )
        self.table = nn.Embedding(7, 8)
        self.norm = nn.LayerNorm(8, eps=0.1)
        self.q, self.k, self.v = nn.Linear(8, 8), nn.Linear(8, 8, bias=False), nn.Linear(8, 8)
        self.transposed = Conv1D(8, 8)
        self.head = nn.Linear(8, 5)

    def forward(self, pixels: torch.Tensor, ids: torch.Tensor) -> dict[str, torch.Tensor]:
        seen = self.image(pixels).transpose(1, 2)
        x = self.norm(self.table(ids))
        own = attend(self.q(x), self.k(x), self.v(x), causal=True)
        each = seen.repeat_interleave(len(ids) // len(pixels), 0)
        return {"own": own, "logits": self.head(self.transposed(attend(own, each, each)))}


def random_model() -> Model:
    torch.manual_seed(0)
    model = Model().eval()
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.uniform_(0.5 if name.endswith("running_var") else -0.7, 0.7)
    return model


@torch.no_grad()
def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    model = random_model()
    save_file(model.state_dict(), FOLDER / "model.safetensors")
    pixels, ids = torch.randn(2, 3, 5, 4), torch.randint(7, (4, 3))
    cases = {"pixels": pixels, "ids": ids, **model(pixels, ids)}
    adapters = {
        "lora": LoraConfig(r=2, lora_alpha=3, target_modules=["q", "v", "image.0"], modules_to_save=["head"]),
        "lora_transposed": LoraConfig(r=2, lora_alpha=3, target_modules=["transposed"], fan_in_fan_out=True),
    }
    for name, config in adapters.items():
        adapted = get_peft_model(random_model(), config).eval()
        for parameter in adapted.parameters():
            if parameter.requires_grad:
                parameter.uniform_(-0.5, 0.5)
        cases[name] = adapted(pixels, ids)["logits"]
        adapted.save_pretrained(str(FOLDER / name))
        (FOLDER / name / "README.md").unlink()
    save_file({name: tensor.contiguous() for name, tensor in cases.items()}, FOLDER / "cases.safetensors")


if __name__ == "__main__":
    main()
