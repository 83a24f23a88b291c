"""U-Sleep in PyTorch, with the tensor names and the seeded weights of examples/usleep."""

import numpy as np
import seeded
import torch
import torch.nn.functional as F
from torch import nn

EPOCH_SAMPLES = 3840
WIDTHS = (6, 9, 11, 15, 20, 28, 40, 55, 77, 108, 152, 214, 302)


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, taps: int) -> None:
        super().__init__()
        self.conv = nn.Conv1d(inputs, width, taps, padding="same")
        self.norm = nn.BatchNorm1d(width, eps=1e-3)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.norm(F.elu(self.conv(x)))


class USleep(nn.Module):
    """From scaled signals [N, 2, L] to probabilities [N, L / 3840, 5]. Each list starts at the finest level."""

    def __init__(self) -> None:
        super().__init__()
        levels = WIDTHS[:-1]
        self.encoder = nn.ModuleList(Block(above, width, 9) for above, width in zip((2, *levels), levels, strict=False))
        self.bottom = Block(WIDTHS[-2], WIDTHS[-1], 9)
        self.upsample = nn.ModuleList(Block(below, width, 2) for below, width in zip(WIDTHS[1:], levels, strict=True))
        self.decoder = nn.ModuleList(Block(2 * width, width, 9) for width in levels)
        self.head = nn.ModuleList([nn.Conv1d(6, 6, 1), nn.Conv1d(6, 5, 1), nn.Conv1d(5, 5, 1)])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skips = []
        for encode in self.encoder:
            x = encode(x)
            skips.append(F.pad(x, (1, 0)) if x.shape[-1] % 2 else x)
            x = F.max_pool1d(skips[-1], 2)
        x = self.bottom(x)
        for upsample, decode in zip(self.upsample[::-1], self.decoder[::-1], strict=True):
            x, length = upsample(F.interpolate(x, scale_factor=2)), skips[-1].shape[-1]
            x = decode(torch.cat([skips.pop(), x.narrow(-1, (x.shape[-1] - length + 1) // 2, length)], 1))
        pooled = F.avg_pool1d(self.head[0](x).tanh(), EPOCH_SAMPLES)
        return self.head[2](F.elu(self.head[1](pooled))).transpose(1, 2).softmax(-1)


def seeded_weight(name: str, shape: torch.Size) -> torch.Tensor:
    seed = 0
    for letter in name.encode():
        seed = (seed * 31 + letter) % 2**32
    if len(shape) == 3:
        return seeded.tensor(shape, seed, (4 / (shape[1] * shape[2])) ** 0.5)
    return seeded.tensor(shape, seed, 0.25, name.endswith(("norm.weight", "running_var")))


def seeded_model() -> USleep:
    model = USleep().eval().requires_grad_(False)
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor.copy_(seeded_weight(name, tensor.shape))
    return model


def scaled(recordings: torch.Tensor) -> torch.Tensor:
    """In the authors' order: clipping around zero, then robust scaling."""

    def quartiles(signal: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(np.percentile(signal.numpy(), [25, 50, 75], axis=-1, keepdims=True))

    low, _, high = quartiles(recordings)
    clipped = recordings.clamp(-20 * (high - low), 20 * (high - low))
    low, median, high = quartiles(clipped)
    return ((clipped - median) / (high - low)).to(recordings.dtype)
