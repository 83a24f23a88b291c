"""Exports small networks with torch.onnx.export into tests/data/onnx and onnx_f16, with PyTorch's answers."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path

import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

FOLDER = Path(__file__).resolve().parents[2] / "tests/data/onnx"
F16_FOLDER = FOLDER.with_name("onnx_f16")


class ImageNet(nn.Module):
    """Down and up again, through the layers of classifiers and segmenters."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.Sequential(
            nn.ReflectionPad2d(1),
            nn.Conv2d(3, 8, 3, stride=(2, 1)),
            nn.Hardswish(),
            nn.BatchNorm2d(8),
            nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=4),
            nn.GroupNorm(2, 8),
            nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        )
        self.up = nn.Sequential(
            nn.ConvTranspose2d(8, 8, 3, stride=2, padding=1, output_padding=1, groups=2),
            nn.PReLU(8),
            nn.PixelShuffle(2),
            nn.AvgPool2d(3, 2, 1, count_include_pad=False),
        )
        self.head = nn.Linear(8, 5)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        features = self.down(x)
        return self.head(functional.adaptive_avg_pool2d(features, 1).flatten(1)), self.up(features)


class Resampler(nn.Module):
    """Scales that do not give whole lengths, and sizes read from a shape."""

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return (
            functional.interpolate(x, scale_factor=1.5, mode="bilinear", align_corners=True),
            functional.interpolate(x, scale_factor=1.5, mode="bilinear", align_corners=False),
            functional.interpolate(x, size=(x.shape[2] + 3, x.shape[3] - 2), mode="bilinear"),
            functional.interpolate(x, size=(9, 4), mode="bicubic"),
            functional.interpolate(x, scale_factor=(2, 0.7), mode="nearest"),
        )


class Vocoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.ConvTranspose1d(4, 6, 8, stride=4, padding=2)
        self.second = nn.ConvTranspose1d(6, 4, 3, stride=1, dilation=3, output_padding=2, groups=2)
        self.last = nn.Conv1d(4, 1, 5, padding=2)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return (self.last(self.second(functional.leaky_relu(self.first(x), 0.1))).tanh(),)


class VolumeNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv3d(2, 4, (3, 2, 3), stride=(2, 1, 1), padding=(2, 0, 1), dilation=(2, 1, 1), groups=2),
            nn.InstanceNorm3d(4, affine=True),
            nn.ConvTranspose3d(4, 2, 3, stride=(3, 1, 2), padding=1, output_padding=(2, 0, 1), groups=2),
        )

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return (self.layers(x),)


class TextEncoder(nn.Module):
    """One transformer layer over padded tokens. Token 0 is the padding."""

    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(20, 16)
        self.positions = nn.Embedding(12, 16)
        self.norm = nn.LayerNorm(16)
        self.qkv = nn.Linear(16, 48)
        self.mlp = nn.Sequential(nn.LayerNorm(16), nn.Linear(16, 24), nn.GELU(), nn.Linear(24, 16))

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        batch, length = x.shape
        real = x != 0
        hidden = self.tokens(x) + self.positions(real.long().cumsum(1))
        q, k, v = self.qkv(self.norm(hidden)).view(batch, length, 3, 2, 8).permute(2, 0, 3, 1, 4).unbind(0)
        mask = real[:, None, None, :].expand(-1, 1, length, -1)
        mixed = functional.scaled_dot_product_attention(q, k, v, attn_mask=mask)
        mixed = mixed + functional.scaled_dot_product_attention(k, q, v, is_causal=True)
        hidden = hidden + mixed.transpose(1, 2).reshape(batch, length, -1)
        return (hidden + self.mlp(hidden),)


class Indexer(nn.Module):
    """What hand-written model code does between its layers."""

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        assigned = x.clone()
        assigned[:, 1:3] = -x[:, :2]
        whole = (x * 2).long()
        return (
            assigned,
            torch.einsum("bij,bkj,bk->bik", x, x, x[:, 0]),
            torch.einsum("...ii->...i", x),
            torch.einsum("bij,j", x, x[0, 0]),
            x[:1].squeeze(0).flip(0).roll(1, 1),
            x.log_softmax(1),
            whole ** torch.full_like(whole, 13) % 1000,
        )


class OtherTypes(nn.Module):
    """Checks that export with a cast to double, a table of doubles, and 16-bit audio."""

    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Parameter(torch.linspace(0, 1, 6, dtype=torch.float64))

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        tame = torch.nan_to_num(x)
        audio = (tame.clamp(-1, 1) * 32767).to(torch.int16)
        return x.isinf(), x.isfinite(), tame, tame.clamp(-1, 1) * self.table.cos(), audio, audio + audio


class Norms(nn.Module):
    """Norms as model code spells them out, with no cast to f32."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.ones(16))
        self.channel_gain = nn.Parameter(torch.ones(4, 1))
        self.channel_bias = nn.Parameter(torch.zeros(4, 1))
        self.head = nn.Linear(16, 3)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        rms = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * self.gain
        bias_free = (x - x.mean(-1, keepdim=True)) / torch.sqrt(x.var(-1, keepdim=True) + 1e-5) * self.gain
        centred = x - x.mean(1, keepdim=True)
        channels_first = centred / torch.sqrt(centred.pow(2).mean(1, keepdim=True) + 1e-6)
        unit = x / (x * x).sum(-1, keepdim=True).clamp(min=1e-3).sqrt()
        return self.head(rms), bias_free, self.channel_gain * channels_first + self.channel_bias, unit


class MaskedAttention(nn.Module):
    """Adds `lowest` to the scores of later tokens, as a constant, and to those of the padding, which is token 0."""

    def __init__(self, lowest: float) -> None:
        super().__init__()
        self.lowest = lowest
        self.tokens = nn.Embedding(20, 16)
        self.qkv = nn.Linear(16, 48)
        self.out = nn.Linear(16, 16)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        hidden = self.tokens(x)
        q, k, v = self.qkv(hidden).view(2, 7, 3, 2, 8).permute(2, 0, 3, 1, 4).unbind(0)
        scores = q @ k.transpose(2, 3) / 8**0.5 + torch.full((7, 7), self.lowest).triu(1)
        scores = scores + (x == 0).float()[:, None, None, :] * self.lowest
        return (hidden + self.out((scores.softmax(-1) @ v).transpose(1, 2).reshape(2, 7, 16)),)


@dataclass
class Fixture:
    name: str
    module: nn.Module
    x: Tensor
    opset: int
    named_axes: dict[int, str] = field(default_factory=dict)
    dynamo: bool = False


def export(fixture: Fixture, path: Path, output_count: int) -> None:
    torch.onnx.export(
        fixture.module,
        (fixture.x,),
        path,
        input_names=["x"],
        output_names=[f"y{i}" for i in range(output_count)],
        opset_version=fixture.opset,
        dynamo=fixture.dynamo,
        dynamic_axes=None if fixture.dynamo else {"x": fixture.named_axes},
        dynamic_shapes=(fixture.named_axes,) if fixture.dynamo else None,
    )
    model = onnx.load(path, load_external_data=False)
    for node in model.graph.node:
        del node.metadata_props[:]  # Stack traces.
    path.write_bytes(model.SerializeToString())


def write(fixture: Fixture, folder: Path) -> None:
    data = folder / fixture.name / "test_data_set_0"
    data.mkdir(parents=True)
    with torch.no_grad():
        for tensor in fixture.module.eval().state_dict().values():
            if tensor.is_floating_point():
                tensor += torch.rand_like(tensor) * 0.2  # No gain stays 1, and no bias 0.
        if fixture.x.dtype == torch.float16:  # The answer is that of f32, on the weights that f16 holds.
            outputs = [y.half() for y in fixture.module.half().float()(fixture.x.float())]
            fixture.module.half()
        else:
            outputs = fixture.module(fixture.x)
    export(fixture, data.parent / "model.onnx", len(outputs))
    for kind, tensors in (("input", (fixture.x,)), ("output", outputs)):
        for index, tensor in enumerate(tensors):
            onnx.save_tensor(numpy_helper.from_array(tensor.numpy()), data / f"{kind}_{index}.pb")


def main() -> None:
    torch.manual_seed(0)
    for folder in (FOLDER, F16_FOLDER):
        shutil.rmtree(folder, ignore_errors=True)
    tokens = torch.tensor([[3, 7, 19, 1, 4, 4, 9], [5, 2, 8, 11, 0, 0, 0]])
    text_axes = {0: "batch", 1: "length"}
    for fixture in (
        Fixture("image_opset11", ImageNet(), torch.randn(2, 3, 11, 8), 11, {0: "batch"}),
        Fixture("image_dynamo_opset21", ImageNet(), torch.randn(2, 3, 11, 8), 21, {0: "batch"}, dynamo=True),
        Fixture("resample_opset13", Resampler(), torch.randn(1, 2, 7, 10), 13, {2: "height", 3: "width"}),
        Fixture("vocoder_opset15", Vocoder(), torch.randn(2, 4, 6), 15, {0: "batch", 2: "frames"}),
        Fixture("volume_opset17", VolumeNet(), torch.randn(2, 2, 5, 3, 3), 17),
        Fixture("text_opset14", TextEncoder(), tokens, 14, text_axes),
        Fixture("text_dynamo_opset18", TextEncoder(), tokens, 18, text_axes, dynamo=True),
        Fixture("text_dynamo_opset23", TextEncoder(), tokens, 23, text_axes, dynamo=True),
        Fixture("indexing_opset16", Indexer(), torch.randn(2, 4, 4), 16, {0: "batch"}),
    ):
        write(fixture, FOLDER)

    special = torch.tensor([0.25, -torch.inf, torch.inf, torch.nan, -0.75, 3])
    write(Fixture("other_types_opset17", OtherTypes(), special, 17), FOLDER)

    large = (torch.randn(2, 4, 16).sign() * 400 + torch.randn(2, 4, 16) * 20).half()
    left_padded = tokens.flip(1)  # The first queries of the second row see no key.
    for fixture in (
        Fixture("norms_opset14", Norms(), large, 14),
        Fixture("norms_dynamo_opset18", Norms(), large, 18, dynamo=True),
        Fixture("mask_of_f16_lowest", MaskedAttention(torch.finfo(torch.float16).min), left_padded, 17),
        Fixture("mask_of_f32_lowest", MaskedAttention(torch.finfo(torch.float32).min), left_padded, 17),
    ):
        write(fixture, F16_FOLDER)


if __name__ == "__main__":
    main()
