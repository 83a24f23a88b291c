#!/usr/bin/env python3
"""Write tests/data/ops/nearest_ties.safetensors: where PyTorch's nearest modes depart from exact arithmetic.

It covers every pair of lengths below 200. A row is (input length, output length, output index, PyTorch's pick).
"""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file


def departures(mode: str, half_steps: int) -> torch.Tensor:
    rows = []
    for length in range(1, 200):
        samples = torch.arange(length, dtype=torch.float32).view(1, 1, -1)
        for target in range(1, 200):
            picks = F.interpolate(samples, target, mode=mode).flatten().long()
            exact = (2 * torch.arange(target) + half_steps) * length // (2 * target)
            rows += [(length, target, j, int(picks[j])) for j in (picks != exact).nonzero().flatten().tolist()]
    return torch.tensor(rows, dtype=torch.uint8)


def main() -> None:
    path = Path(__file__).resolve().parents[2] / "tests/data/ops/nearest_ties.safetensors"
    tables = {"nearest": departures("nearest", 0), "nearest_exact": departures("nearest-exact", 1)}
    save_file(tables, path, {"torch": torch.__version__})


if __name__ == "__main__":
    main()
