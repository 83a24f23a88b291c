"""The random numbers of examples/common/seeded.h, so that no fixture has to hold inputs or weights."""

import math
from collections.abc import Sequence

import numpy as np
import torch


def bits(seed: int, count: int) -> np.ndarray:
    x = np.arange(count, dtype=np.uint32) * np.uint32(0x9E3779B1) + np.uint32(seed * 0x85EBCA6B % 2**32)
    x = (x ^ (x >> 16)) * np.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * np.uint32(0x846CA68B)
    return x ^ (x >> 16)


def tensor(shape: Sequence[int], seed: int, scale: float = 1, offset: float = 0) -> torch.Tensor:
    """offset + scale * v in f32, where v is a multiple of 1/1024 in [-1, 1)."""
    values = (bits(seed, math.prod(shape)) >> 21).astype(np.float32) / 1024 - 1
    return torch.from_numpy(np.float32(offset) + np.float32(scale) * values).reshape(tuple(shape))
