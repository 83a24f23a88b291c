#!/usr/bin/env python3
"""Write tests/data/ops/sweep.safetensors: PyTorch's results for seeded sets of parameters.

A tensor's name is its whole recipe, "SEED OP key=1,2,3 ...". One-letter keys are the shapes of operands, whose contents
come from seeded.py. tests/ops/sweep_test.cpp reads the same recipes.
"""

import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import seeded
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

MOST_OUTPUTS = 240


class Recipe:
    """Draws parameters, and records them."""

    def __init__(self, seed: int, op: str, draws: random.Random) -> None:
        self.seed, self.op, self.words = seed, op, [f"{seed:03}", op]
        self.draw, self.choice = draws.randint, draws.choice

    def note(self, key: str, values: list[int]) -> list[int]:
        self.words.append(f"{key}={','.join(map(str, values))}")
        return values

    def several(self, key: str, count: int, low: int, high: int) -> list[int]:
        return self.note(key, self.sizes(count, low, high))

    def one(self, key: str, low: int, high: int) -> int:
        return self.several(key, 1, low, high)[0]

    def sizes(self, count: int, low: int, high: int) -> list[int]:
        return [self.draw(low, high) for _ in range(count)]

    def operand(self, key: str, shape: list[int]) -> torch.Tensor:
        return seeded.tensor(self.note(key, shape), self.seed * 256 + ord(key)).double()

    def maybe(self, key: str, shape: list[int]) -> torch.Tensor | None:
        return self.operand(key, shape) if self.draw(0, 1) else None


def convolution(r: Recipe, axes: int, transposed: bool) -> torch.Tensor:
    groups, depth, width = r.one("groups", 1, 3), r.draw(1, 3), r.draw(1, 2)
    x = r.operand("x", [r.draw(1, 3), groups * depth, *r.sizes(axes, 1, 6 if transposed else 14)])
    channels = [groups * depth, width] if transposed else [groups * width, depth]
    weight = r.operand("w", channels + r.sizes(axes, 1, 8 if axes == 1 else 4))
    options: dict[str, Any] = {
        "stride": r.several("stride", axes, 1, 6 if axes == 1 else 3),
        "padding": r.several("padding", axes, 0, 6 if axes == 1 else 2),
        "dilation": r.note("dilation", [r.choice([1, 1, 1, 2, 3, 4]) for _ in range(axes)]),
    }
    if transposed:
        limits = map(max, options["stride"], options["dilation"])
        options["output_padding"] = r.note("output_padding", [r.draw(0, limit - 1) for limit in limits])
    return getattr(F, r.op)(x, weight, r.maybe("b", [groups * width]), groups=groups, **options)


def interpolation(r: Recipe) -> torch.Tensor:
    # The long ones are lowered in bands.
    long = r.draw(0, 4) == 0
    x = r.operand("x", [r.draw(330, 900)] if long else [*r.sizes(r.draw(0, 3), 1, 2), r.draw(1, 40)])
    length = r.one("length", 200, MOST_OUTPUTS) if long else r.one("length", 1, 60)
    mode = ["linear", "nearest", "nearest-exact"][r.one("mode", 0, 2)]
    aligned = bool(r.one("aligned", 0, mode != "nearest-exact"))
    rows = x.reshape(1, -1, x.shape[-1])
    if mode == "linear":
        y = F.interpolate(rows, length, mode=mode, align_corners=aligned)
    elif aligned:  # PyTorch has no such mode.
        gaps = max(length - 1, 1)
        y = rows[..., (2 * torch.arange(length) * (x.shape[-1] - 1) + gaps) // (2 * gaps)]
    else:  # The picks depend on the dtype.
        y = F.interpolate(rows.float(), length, mode=mode)
    return y.reshape(*x.shape[:-1], length)


def cross_entropy(r: Recipe) -> torch.Tensor:
    shape = [*r.sizes(r.draw(0, 2), 1, 6), r.choice([1, 2, 5, 5, 17, 64, 100, 1000, 4099])]
    logits = 8 * r.operand("x", shape).reshape(-1, shape[-1])
    reduction = ["none", "sum", "mean"][r.one("reduction", 0, 2)]
    options: dict[str, Any] = {"reduction": reduction, "label_smoothing": r.one("smoothing", 0, 2) / 10}
    if r.draw(0, 1):
        loss = F.cross_entropy(logits, r.operand("t", shape).reshape_as(logits).softmax(-1), **options)
    else:
        ignored = r.one("ignore_index", -1, 0)
        classes = r.note("classes", [r.choice([ignored, *r.sizes(3, 0, shape[-1] - 1)]) for _ in logits])
        loss = F.cross_entropy(logits, torch.tensor(classes), ignore_index=ignored, **options)
    return loss.reshape(shape[:-1]) if reduction == "none" else loss


def pool(r: Recipe, axes: int) -> torch.Tensor:
    x = r.operand("x", [r.draw(1, 2), r.draw(1, 2), *r.sizes(axes, 1, 13)])
    options: dict[str, Any] = {
        "kernel_size": r.several("kernel", axes, 1, 5),
        "stride": r.several("stride", axes, 1, 4),
        "padding": r.several("padding", axes, 0, 2),
        "ceil_mode": bool(r.one("ceil_mode", 0, 1)),
    }
    if r.op.startswith("max"):
        options["dilation"] = r.several("dilation", axes, 1, 2)
    else:
        options["count_include_pad"] = bool(r.one("count_include_pad", 0, 1))
    return getattr(F, r.op)(x, **options)


def norm(r: Recipe) -> torch.Tensor:
    groups = r.one("groups", 1, 3)
    x = r.operand("x", [r.draw(1, 2), groups * r.draw(1, 2), *r.sizes(r.draw(1, 2), 3, 7)])
    size = [x.shape[-1 if r.op == "layer_norm" else 1]]
    options: dict[str, Any] = {"weight": r.maybe("w", size), "bias": r.maybe("b", size), "eps": 1e-3}
    if r.op == "batch_norm":
        return F.batch_norm(x, r.operand("m", size), r.operand("v", size) + 1.5, **options)
    if r.op == "instance_norm":
        return F.instance_norm(x, **options)
    return F.group_norm(x, groups, **options) if r.op == "group_norm" else F.layer_norm(x, size, **options)


def attention(r: Recipe) -> torch.Tensor:
    (batch, heads), (queries, keys, width, value_width) = r.sizes(2, 1, 2), r.sizes(4, 1, 9)
    q, k = 4 * r.operand("q", [batch, heads, queries, width]), r.operand("k", [batch, heads, keys, width])
    visible = torch.ones(batch, 1, queries, keys, dtype=torch.bool)
    if r.one("causal", 0, 1):
        visible = visible.tril()
    if r.draw(0, 1):
        visible &= torch.arange(keys) < torch.tensor(r.several("lengths", batch, 1, keys)).view(-1, 1, 1, 1)
    return F.scaled_dot_product_attention(q, k, r.operand("v", [batch, heads, keys, value_width]), visible)


def padding(r: Recipe) -> torch.Tensor:
    x = r.operand("x", [1, 2, *r.sizes(2, 3, 6)])
    mode = ["constant", "reflect", "replicate", "circular"][r.one("mode", 0, 3)]
    lowest = -1 if mode == "constant" else 0
    (top, left), (bottom, right) = r.several("before", 2, lowest, 2), r.several("after", 2, lowest, 2)
    return F.pad(x, [left, right, top, bottom], mode)


def matmul(r: Recipe) -> torch.Tensor:
    depth = r.draw(1, 9)
    x = r.operand("x", [*r.sizes(r.draw(0, 3), 1, 3), depth])
    if r.op == "linear":
        width = r.draw(1, 9)
        return F.linear(x, r.operand("w", [width, depth]), r.maybe("b", [width]))
    return x @ r.operand("w", r.choice([[depth], [*r.sizes(r.draw(0, 2), 1, 3), depth, r.draw(1, 5)]]))


def along_axis(r: Recipe, function: Callable[..., torch.Tensor]) -> torch.Tensor:
    return function(2 * r.operand("x", r.sizes(3, 2, 5)), r.one("axis", -3, 2))


def unary(r: Recipe, function: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
    return function(4 * r.operand("x", [60]))


def binary(r: Recipe, function: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]) -> torch.Tensor:
    return function(2 * r.operand("x", [6, 1]), 2 * r.operand("y", [7]))


def families() -> Iterator[tuple[str, int, Callable[[Recipe], torch.Tensor]]]:
    """Each op, its number of parameter sets, and how to draw and compute one."""
    yield "conv_transpose1d", 150, partial(convolution, axes=1, transposed=True)
    yield "conv_transpose2d", 30, partial(convolution, axes=2, transposed=True)
    yield "interpolate1d", 90, interpolation
    yield "softmax_cross_entropy", 70, cross_entropy
    for axes in (1, 2):
        yield f"conv{axes}d", 20, partial(convolution, axes=axes, transposed=False)
        yield from ((f"{kind}_pool{axes}d", 15, partial(pool, axes=axes)) for kind in ("max", "avg"))
    yield from ((f"{kind}_norm", 6, norm) for kind in ("layer", "batch", "group", "instance"))
    yield from [("attention", 12, attention), ("pad", 12, padding), ("matmul", 12, matmul), ("linear", 4, matmul)]

    renamed: dict[str, Any] = {"max": torch.amax, "min": torch.amin, "product": torch.prod, "negate": torch.neg}
    renamed |= {"power": torch.pow, "remainder": torch.fmod, "gelu_tanh": partial(F.gelu, approximate="tanh")}
    for draw, count, ops in (
        (along_axis, 2, "sum mean product max min argmax argmin softmax log_softmax"),
        (unary, 1, "negate abs floor ceil round sqrt rsqrt exp log sin cos tanh erf"),
        (unary, 1, "relu leaky_relu elu gelu gelu_tanh sigmoid silu softplus"),
        (binary, 1, "add subtract multiply divide remainder power minimum maximum less greater_equal"),
    ):
        for op in ops.split():
            yield op, count, partial(draw, function=renamed.get(op) or getattr(torch, op, None) or getattr(F, op))


def main() -> None:
    draws = random.Random(0)
    results: dict[str, torch.Tensor] = {}
    for op, count, compute in families():
        end = len(results) + count
        while len(results) < end:
            recipe = Recipe(len(results), op, draws)
            try:
                result = compute(recipe)
            except RuntimeError:  # PyTorch rejects these parameters.
                continue
            if 0 < result.numel() <= MOST_OUTPUTS:
                results[" ".join(recipe.words)] = result.float().contiguous()
    path = Path(__file__).resolve().parents[2] / "tests/data/ops/sweep.safetensors"
    save_file(results, path, {"torch": torch.__version__})
    print(f"{len(results)} parameter sets")


if __name__ == "__main__":
    main()
