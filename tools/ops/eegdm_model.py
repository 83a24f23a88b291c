"""EEGDM in PyTorch, with the tensor names of docs/eegdm.md and the seeded weights of examples/eegdm."""

import math
from collections.abc import Iterator

import seeded
import torch
from torch import Tensor, nn


class S4dKernel(nn.Module):
    def __init__(self, features: int, modes: int) -> None:
        super().__init__()
        self.inv_dt = nn.Parameter(torch.empty(features, 1))
        self.A_real, self.A_imag = (nn.Parameter(torch.empty(features, modes)) for _ in range(2))
        self.B, self.C = (nn.Parameter(torch.empty(count, features, modes, 2)) for count in (1, 2))

    def forward(self, length: int) -> Tensor:
        """The forward and the backward kernel, [2, features, length], in double precision."""
        a = torch.complex(-self.A_real.double().exp(), -self.A_imag.double())
        step = self.inv_dt.double().exp() * a
        b, c = torch.view_as_complex(self.B.double()), torch.view_as_complex(self.C.double())
        powers = (step[..., None] * torch.arange(length, device=a.device)).exp()
        return 2 * torch.einsum("dfn,fnj->dfj", b * c * (step.exp() - 1) / a, powers).real


class S4d(nn.Module):
    def __init__(self, features: int, modes: int) -> None:
        super().__init__()
        self.D = nn.Parameter(torch.empty(1, features))
        self.kernel = S4dKernel(features, modes)
        self.spectra: dict[int, Tensor] = {}  # By length. Inference finds each once.

    def forward(self, u: Tensor) -> Tensor:
        length = u.shape[1]
        size, wide = 2 ** math.ceil(math.log2(2 * length)), torch.promote_types(u.dtype, torch.float32)
        if length not in self.spectra:
            forward, backward = self.kernel(length)
            gap = forward.new_zeros(len(forward), size - 2 * length)
            self.spectra[length] = torch.fft.rfft(torch.cat([forward, gap, backward.flip(1)], 1).to(wide))
        y = torch.fft.irfft(torch.fft.rfft(u.mT.to(wide), size) * self.spectra[length], size)
        return y[..., :length].mT.to(u.dtype) + self.D * u


class Block(nn.Module):
    def __init__(self, width: int, modes: int, is_last: bool) -> None:
        super().__init__()
        self.prenorm1 = nn.LayerNorm(width)
        self.cond_linear = nn.Linear(4 * width, width)
        self.pre_layer = nn.Linear(width, 2 * width)
        self.layer = S4d(2 * width, modes)
        self.linear_skip = nn.Linear(width, width)
        self.linear_next = None if is_last else nn.Linear(width, width)


def embedder(width: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(width, 4 * width), nn.SiLU(), nn.Linear(4 * width, 4 * width), nn.SiLU())


class Backbone(nn.Module):
    def __init__(self, channels: int, width: int, modes: int, blocks: int) -> None:
        super().__init__()
        self.label_embed = nn.Embedding(channels, width)
        self.t_embed_in, self.label_embed_in = embedder(width), embedder(width)
        self.in_layer = nn.Sequential(nn.Linear(1, width), nn.ReLU())
        self.layers = nn.ModuleList(Block(width, modes, n == blocks - 1) for n in range(blocks))
        self.out_layer = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 1))

    def gates_and_skips(self, signal: Tensor, step: int) -> Iterator[tuple[Tensor, Tensor]]:
        pairs = self.label_embed.embedding_dim // 2
        angles = step * 10000 ** (-torch.arange(pairs, device=signal.device, dtype=torch.float64) / (pairs - 1))
        time = self.t_embed_in(torch.cat([angles.sin(), angles.cos()]).to(signal.dtype))
        condition = (time + self.label_embed_in(self.label_embed.weight)).repeat(len(signal), 1)[:, None]
        x = self.in_layer(signal.flatten(0, 1)[..., None])
        for block in self.layers:
            y = block.layer(block.pre_layer(block.prenorm1(x) + block.cond_linear(condition))).chunk(2, -1)
            gate = y[0].sigmoid()
            z = gate * y[1].tanh()
            yield gate, block.linear_skip(z)
            if block.linear_next:
                x = x + block.linear_next(z)

    def forward(self, signal: Tensor, step: int) -> Tensor:
        return self.out_layer(sum(skip for _, skip in self.gates_and_skips(signal, step))).reshape(signal.shape)


class Sublayers(nn.Module):
    """One letter for each: s for self-attention, c for cross-attention, m for an MLP."""

    def __init__(self, width: int, kinds: str) -> None:
        super().__init__()
        self.kinds = kinds
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in kinds)
        self.layers = nn.ModuleList(
            nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
            if kind == "m"
            else nn.MultiheadAttention(width, 8, batch_first=True)
            for kind in kinds
        )

    def forward(self, x: Tensor, source: Tensor | None = None) -> Tensor:
        for kind, norm, layer in zip(self.kinds, self.norms, self.layers, strict=True):
            h = norm(x)
            keys = source if kind == "c" else h
            x = x + (layer(h) if kind == "m" else layer(h, keys, keys)[0])
        return x


class Classifier(nn.Module):
    def __init__(self, channels: int, width: int, modes: int, blocks: int, classifier_blocks: int) -> None:
        super().__init__()
        self.extractor, self.decoder, self.classifier = nn.Module(), nn.Module(), nn.Module()
        self.extractor.model = Backbone(channels, width, modes, blocks)
        self.decoder.cls_token = nn.Parameter(torch.empty(1, 1, 5, 16, width))
        self.decoder.tower = nn.ModuleList([nn.ModuleList(Sublayers(width, "scm") for _ in range(blocks))])
        self.classifier.pos_embed = nn.Parameter(torch.empty(1, 1, 5, 16, width))
        self.classifier.stack = Sublayers(width, "sm" * classifier_blocks)
        self.classifier.linear = nn.Linear(width, 6)

    def forward(self, signal: Tensor) -> Tensor:
        batch = len(signal)
        x = self.decoder.cls_token[0, 0].repeat(batch, 1, 1)
        layers = self.extractor.model.gates_and_skips(signal, 1)
        for block, (gate, _) in zip(self.decoder.tower[0], layers, strict=True):
            deviations = gate.unflatten(1, (5, -1)).std(2).unflatten(0, (batch, -1))
            x = block(x, deviations.transpose(1, 2).flatten(0, 1))
        x = (x.unflatten(0, (batch, 5)) + self.classifier.pos_embed[0]).flatten(1, 2)
        return self.classifier.linear(self.classifier.stack(x).mean(1))


def seeded_weight(name: str, shape: torch.Size) -> Tensor:
    seed = 0
    for letter in name.encode():
        seed = (seed * 31 + letter) % 2**32
    if name.endswith("bias"):
        return seeded.tensor(shape, seed, 0.25)
    if name.endswith("weight") and "label_embed." not in name:
        return seeded.tensor(shape, seed, *((0.25, 1) if len(shape) == 1 else (shape[1] ** -0.5, 0)))
    ranges = {"inv_dt": (2.25, -4.5), "A_real": (0.25, -0.75), "A_imag": (100, 100)}
    return seeded.tensor(shape, seed, *ranges.get(name.rsplit(".", 1)[1], (1, 0)))


def seeded_model(
    channels: int = 22, width: int = 128, modes: int = 64, blocks: int = 20, classifier_blocks: int = 8
) -> Classifier:
    model = Classifier(channels, width, modes, blocks, classifier_blocks).eval().requires_grad_(False)
    for name, tensor in model.state_dict().items():
        tensor.copy_(seeded_weight(name, tensor.shape))
    return model
