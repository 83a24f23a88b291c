#!/usr/bin/env python3
"""Write tests/data/ops/array_sweep.safetensors: PyTorch's results for the ops of array_ops.h and signal_ops.h.

The recipes are as in make_sweep.py. A large result is thinned to every n-th entry, as tests/ops/array_sweep_test.cpp
thins ours. A recipe that ends with "gradient=1" holds gradients instead, as in make_gradients.py.
"""

import itertools
import random
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from make_gradients import TrackedRecipe, gradients_of
from make_sweep import Recipe, binary, unary
from safetensors.torch import save_file
from torch.nn.utils import rnn

KEPT = 120
GRADIENT_SETS = 5
# Direct, of two and three radices, and with a prime factor that is small, large, or left to Bluestein's algorithm.
FFT_LENGTHS = [1, 2, 7, 20, 64, 74, 127, 400, 514, 1000, 1009, 1024, 1369, 4410]
EQUATIONS = ["ij,jk->ik", "bij,bjk", "ii->i", "...ij,kj->...ki", "i,j->ji", "ab,bc,cd->da", "ijk->k", "bhqd,bhkd->bhqk"]


def fourier(r: Recipe) -> torch.Tensor:
    length = r.note("length", [FFT_LENGTHS[r.seed % len(FFT_LENGTHS)]])[0]
    rows = r.sizes(r.draw(0, 2), 1, 2)
    if r.op == "rfft":
        return torch.view_as_real(torch.fft.rfft(r.operand("x", [*rows, length])))
    x = torch.view_as_complex(r.operand("x", [*rows, length // 2 + 1 if r.op == "irfft" else length, 2]))
    y = getattr(torch.fft, r.op)(x, length)
    return y if r.op == "irfft" else torch.view_as_real(y)


def stft(r: Recipe) -> torch.Tensor:
    frame = r.note("frame", [r.choice([5, 16, 20, 75, 400])])[0]
    x = r.operand("x", [*r.sizes(r.draw(0, 1), 1, 2), r.draw(frame, 3 * frame)])
    window = r.maybe("w", [r.choice([frame, r.draw(1, frame)])])
    hop, center = r.one("hop", 0, frame) or None, bool(r.one("center", 0, 1))
    mode = ["constant", "reflect"][r.one("mode", 0, 1)]
    window = torch.ones(frame, dtype=x.dtype) if window is None else window
    return torch.view_as_real(torch.stft(x, frame, hop, len(window), window, center, mode, return_complex=True))


def long_convolution(r: Recipe) -> torch.Tensor:
    channels, length = r.draw(1, 3), r.choice([1, 2, 9, 32, 100, 300, 1000])
    taps = r.choice([1, length, 2 * length, r.draw(1, 3 * length)])
    x, w = r.operand("x", [r.draw(1, 3), channels, length]), r.operand("w", [channels, taps])
    ahead = r.note("lookahead", [r.choice([0, taps // 2, r.draw(0, taps - 1)])])[0]
    return F.conv1d(F.pad(x, [taps - 1 - ahead, ahead]), w.flip(1)[:, None], groups=channels)


def along_a_line(r: Recipe) -> torch.Tensor:
    shape, axis = r.sizes(r.draw(1, 3), 1, 3), r.one("axis", -1, 0)
    shape[axis] = r.choice([1, 2, 5, 16, 33, 300])
    x = r.operand("x", shape)
    if r.op == "cumsum":
        return x.cumsum(axis)
    # Rounded, for ties. torch.topk leaves their order open, so it only confirms the values.
    x = (8 * x).floor() if r.note("ties", [int(not x.requires_grad)])[0] else x
    descending = bool(r.one("descending", 0, 1))
    values, indices = x.sort(dim=axis, descending=descending, stable=True)
    if r.op == "top_k":
        k = r.one("count", 1, shape[axis])
        values, indices = values.narrow(axis, 0, k), indices.narrow(axis, 0, k)
        assert values.equal(x.topk(k, axis, descending).values)
    return torch.cat([values, indices], axis)


def scatter(r: Recipe) -> torch.Tensor:
    shape = r.sizes(r.draw(1, 3), 1, 5)
    axis, mode = r.one("axis", 0, len(shape) - 1), r.note("mode", [r.seed % 5])[0]
    by_row = r.op == "scatter"
    sizes = [r.draw(1, 9) if i == axis else size if by_row else r.draw(1, size) for i, size in enumerate(shape)]
    x, updates = r.operand("x", shape), r.operand("u", sizes)
    indices = torch.tensor(r.several("indices", sizes[axis] if by_row else updates.numel(), 0, shape[axis] - 1))
    if by_row and mode < 2:
        return (x.index_copy, x.index_add)[mode](axis, indices, updates)
    reduction = ["", "sum", "prod", "amin", "amax"][mode]
    if by_row:
        return x.index_reduce(axis, indices, updates, reduction)
    indices = indices.reshape(sizes)
    return x.scatter_reduce(axis, indices, updates, reduction) if mode else x.scatter(axis, indices, updates)


def recurrent(r: Recipe) -> torch.Tensor:
    (steps, batch, depth), width = r.sizes(3, 1, 4), r.choice([1, 3, 8, 21])
    layer = getattr(torch.nn, r.op.upper())(depth, width, bidirectional=True).double().requires_grad_(False)
    reverse = r.one("reverse", 0, 1)
    for key, name in zip("wvbd", ["weight_ih", "weight_hh", "bias_ih", "bias_hh"], strict=True):
        weight = getattr(layer, name + "_l0" + "_reverse" * reverse)
        given = r.operand(key, list(weight.shape)) if key in "wv" else r.maybe(key, list(weight.shape))
        weight[:] = 0 if given is None else given
    starts = [r.maybe(key, [batch, width]) for key in ("hc" if r.op == "lstm" else "h")]
    both = [(torch.zeros(batch, width) if s is None else s).double().expand(2, -1, -1) for s in starts]
    lengths = r.several("lengths", batch, 1, steps) if r.draw(0, 1) else [steps] * batch
    packed = rnn.pack_padded_sequence(r.operand("x", [steps, batch, depth]), lengths, enforce_sorted=False)
    output, ends = layer(packed, tuple(both) if r.op == "lstm" else both[0])
    output = rnn.pad_packed_sequence(output, total_length=steps)[0].chunk(2, -1)[reverse]
    return torch.cat([output, *(end[reverse][None] for end in (ends if r.op == "lstm" else [ends]))])


def resize(r: Recipe) -> torch.Tensor:
    x = r.operand("x", [1, 2, *r.sizes(2, 2, 19)])
    size, mode = r.several("size", 2, 2, 14), r.one("mode", 0, 2)
    aligned, antialias = bool(r.one("aligned", 0, int(mode != 1))), bool(r.one("antialias", 0, int(mode != 1)))
    if mode == 1:  # The picks depend on the dtype.
        return F.interpolate(x.float(), size)
    return F.interpolate(x, size, mode="bicubic" if mode else "bilinear", align_corners=aligned, antialias=antialias)


def grid_sample(r: Recipe) -> torch.Tensor:
    mode, padding = r.note("mode", [r.seed % 3])[0], r.note("padding", [r.seed // 3 % 3])[0]
    batch, axes = r.draw(1, 2), 2 if mode == 2 else r.draw(2, 3)
    x, grid = r.operand("x", [batch, 2, *r.sizes(axes, 1, 6)]), r.operand("g", [batch, *r.sizes(axes, 2, 4), axes])
    names = ["bilinear", "nearest", "bicubic"][mode], ["zeros", "reflection", "border"][padding]
    return F.grid_sample(x, 2 * grid, *names, bool(r.one("aligned", 0, 1)))


def einsum(r: Recipe) -> torch.Tensor:
    equation = EQUATIONS[r.seed % len(EQUATIONS)]
    r.note("equation", list(equation.encode()))
    terms = equation.split("->")[0].split(",")
    sizes = {label: r.draw(2, 4) for label in equation}
    return torch.einsum(equation, [r.operand("xyz"[i], [sizes[c] for c in term]) for i, term in enumerate(terms)])


def rms_norm(r: Recipe) -> torch.Tensor:
    # A row of one has a gradient of nearly 0, of which f32 keeps few digits.
    x = r.operand("x", [max(size, 2) for size in r.sizes(r.draw(1, 3), 1, 9)])
    return F.rms_norm(x, x.shape[-1:], r.maybe("w", [x.shape[-1]]), 1e-3)


def bits(r: Recipe, function: Callable[..., torch.Tensor]) -> torch.Tensor:
    dtype = [torch.int32, torch.int64, torch.int8, torch.uint8][r.note("dtype", [r.seed % 4])[0]]
    info = torch.iinfo(dtype)
    left = r.note("left", [info.min, info.max, *r.sizes(3, info.min, info.max)])
    counts = [0, info.bits - 1, info.bits, -1, r.draw(1, info.bits - 2)]
    right = r.note("right", counts if "shift" in r.op else r.sizes(3, info.min, info.max))
    return function(torch.tensor(left).to(dtype)[:, None], torch.tensor(right).to(dtype))


def philox(counter: list[int], key: list[int]) -> list[int]:
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * counter[0], 2**32), divmod(0xCD9E8D57 * counter[2], 2**32)
        counter = [high1 ^ counter[1] ^ key[0], low1, high0 ^ counter[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) % 2**32, (key[1] + 0xBB67AE85) % 2**32]
    return counter


def random_numbers(r: Recipe) -> torch.Tensor:
    """PyTorch does not expose its Philox on the CPU, so this one is checked against its authors' known answer."""
    assert philox([0] * 4, [0, 0]) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    key = [word % 2**32 for word in [*r.several("key", r.draw(1, 4), -(2**31), 2**31 - 1), 0, 0, 0]]
    count = r.one("count", 1, 90)
    words = torch.tensor([philox([i, 0, *key[2:4]], key) for i in range(count)]).flatten()
    uniform = (words >> 8).double() / 2**24
    if r.op == "random_normal":
        return (-2 * (1 - uniform[:count]).log()).sqrt() * (2 * torch.pi * uniform[count : 2 * count]).cos()
    return words[:count].int() if r.op == "random_bits" else uniform[:count]


def families() -> Iterator[tuple[str, int, Callable[[Recipe], torch.Tensor]]]:
    """Each op, its number of parameter sets, and how to draw and compute one."""
    yield from ((op, len(FFT_LENGTHS), fourier) for op in ("fft", "ifft", "rfft", "irfft"))
    yield from [("stft", 10, stft), ("fft_conv1d", 20, long_convolution), ("resize2d", 24, resize)]
    yield from [("grid_sample", 27, grid_sample), ("einsum", len(EQUATIONS), einsum), ("rms_norm", 4, rms_norm)]
    yield from ((op, 8, along_a_line) for op in ("cumsum", "sort", "top_k"))
    yield from ((op, 10, scatter) for op in ("scatter", "scatter_elements"))
    yield from ((op, 10, recurrent) for op in ("lstm", "gru"))
    yield from ((f"random_{kind}", 2, random_numbers) for kind in ("bits", "uniform", "normal"))
    yield from ((op, 2, partial(unary, function=getattr(torch, op))) for op in ("asin", "acos", "atan"))
    yield "atan2", 2, partial(binary, function=torch.atan2)
    functions: dict[str, Any] = {op: getattr(torch, op) for op in ("bitwise_and", "bitwise_or", "bitwise_xor")}
    functions |= {"shift_left": torch.bitwise_left_shift, "shift_right": torch.bitwise_right_shift}
    functions["bitwise_not"] = lambda left, _: ~left
    yield from ((op, 4, partial(bits, function=function)) for op, function in functions.items())


def thinned(result: torch.Tensor) -> torch.Tensor:
    result = result.flatten()[:: result.numel() // KEPT | 1]
    return (result.float() if result.is_floating_point() else result).contiguous()


def has_gradient_to_compare(r: Recipe) -> bool:
    """A nearest sample has none by its grid. PyTorch gives one to an update that a later one replaces."""
    return {"grid_sample": "mode=1", "scatter": "mode=0", "scatter_elements": "mode=0"}.get(r.op) not in r.words


def main() -> None:
    torch.set_num_threads(1)  # So that the last of several updates wins.
    draws = random.Random(0)
    results: dict[str, torch.Tensor] = {}
    for op, count, compute in families():
        for _ in range(count):
            recipe = Recipe(len(results), op, draws)
            result = compute(recipe)
            recipe.note("result", list(result.shape))
            results[" ".join(recipe.words)] = thinned(result)
    seeds = itertools.count(len(results))
    for op, count, compute in families():
        for _ in range(0 if op.startswith(("random", "bitwise", "shift")) else min(count, GRADIENT_SETS)):
            tracked = TrackedRecipe(next(seeds), op, draws)
            gradients = gradients_of(tracked, compute)
            if has_gradient_to_compare(tracked):
                results[" ".join([*tracked.words, "gradient=1"])] = thinned(gradients)
    path = Path(__file__).resolve().parents[2] / "tests/data/ops/array_sweep.safetensors"
    save_file(results, path, {"torch": torch.__version__})
    print(f"{len(results)} parameter sets")


if __name__ == "__main__":
    main()
