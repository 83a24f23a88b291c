#!/usr/bin/env python3
"""Write tests/data/ops/gradients.safetensors: PyTorch's gradients for the recipes of make_sweep.py, and its optimisers.

A recipe's loss is sum(result * v) for a seeded v. Its tensor holds the gradients of the operands end to end, in the
order of their letters. The tensors "optimizer NAME" hold the weights after each run of tests/train/minimize_test.cpp.
"""

import random
from collections.abc import Callable, Iterator
from pathlib import Path

import make_sweep
import seeded
import torch
from safetensors.torch import save_file

MOST_ENTRIES = 200
MOST_SETS = 16


class TrackedRecipe(make_sweep.Recipe):
    def __init__(self, seed: int, op: str, draws: random.Random) -> None:
        super().__init__(seed, op, draws)
        self.operands: dict[str, torch.Tensor] = {}

    def operand(self, key: str, shape: list[int]) -> torch.Tensor:
        self.operands[key] = super().operand(key, shape).requires_grad_()
        return self.operands[key]


def gradients_of(recipe: TrackedRecipe, compute: Callable[[make_sweep.Recipe], torch.Tensor]) -> torch.Tensor:
    if recipe.op == "batch_norm":  # PyTorch refuses statistics that ask for gradients.
        torch.nn.functional.batch_norm = batch_norm  # type: ignore[assignment]
    result = compute(recipe)
    loss = (result * seeded.tensor(result.shape, recipe.seed)).sum()
    operands = [recipe.operands[key] for key in sorted(recipe.operands)]
    return torch.cat([gradient.flatten() for gradient in torch.autograd.grad(loss, operands)]).float()


def batch_norm(
    x: torch.Tensor,
    mean: torch.Tensor,
    variance: torch.Tensor,
    weight: torch.Tensor | None,
    bias: torch.Tensor | None,
    eps: float,
) -> torch.Tensor:
    y = (x.movedim(1, -1) - mean) / (variance + eps).sqrt()
    return (y * (1 if weight is None else weight) + (0 if bias is None else bias)).movedim(-1, 1)


def swept() -> Iterator[tuple[str, torch.Tensor]]:
    draws, seed = random.Random(1), 0
    for op, count, compute in make_sweep.families():
        if op in ("argmax", "argmin", "less", "greater_equal"):
            continue
        end = seed + min(count, MOST_SETS)
        while seed < end:
            recipe = TrackedRecipe(seed, op, draws)
            try:
                gradients = gradients_of(recipe, compute)
            except RuntimeError:  # PyTorch rejects these parameters.
                continue
            is_banded = op == "interpolate1d" and gradients.numel() > 300
            # A mean over no rows, or a window of padding alone, has no gradient to agree on.
            is_defined = op in ("sqrt", "rsqrt", "power") or gradients.isfinite().all()
            if is_defined and (gradients.numel() <= MOST_ENTRIES or is_banded):
                yield " ".join(recipe.words), gradients
                seed += 1


def trajectory(make: Callable[[list[torch.Tensor]], torch.optim.Optimizer], max_norm: float, runs: int) -> torch.Tensor:
    weights = [seeded.tensor([3, 4], 1).double().requires_grad_(), seeded.tensor([3], 2).double().requires_grad_()]
    optimizer, seen = make(weights), []
    for run in range(12):
        y = torch.nn.functional.linear(seeded.tensor([5, 4], 10 + run).double(), *weights)
        ((y * y).mean() / runs).backward()
        if (run + 1) % runs == 0:
            if max_norm > 0:
                torch.nn.utils.clip_grad_norm_(weights, max_norm)
            optimizer.step()
            optimizer.zero_grad()
        seen.append(torch.cat([weight.detach().flatten() for weight in weights]))
    return torch.stack(seen).float()


def main() -> None:
    results = dict(swept())
    print(f"{len(results)} parameter sets")
    adamw, sgd = torch.optim.AdamW, torch.optim.SGD
    results["optimizer adamw"] = trajectory(lambda w: adamw(w, 0.1), 0, 1)
    results["optimizer adamw_clipped"] = trajectory(lambda w: adamw(w, 0.1, (0.8, 0.9), 1e-2, 0.3), 0.6, 3)
    results["optimizer sgd"] = trajectory(lambda w: sgd(w, 0.1), 0, 2)
    results["optimizer sgd_momentum"] = trajectory(lambda w: sgd(w, 0.1, 0.9, weight_decay=0.3), 0.6, 1)
    path = Path(__file__).resolve().parents[2] / "tests/data/ops/gradients.safetensors"
    save_file(results, path, {"torch": torch.__version__})


if __name__ == "__main__":
    main()
