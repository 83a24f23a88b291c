"""The ordinary networks that the benchmarks time, with seeded random weights."""

from collections.abc import Callable

import torch
import torchvision
import transformers
from torch import Tensor, nn


class HiddenState(nn.Module):
    """A transformers model, as a function from one tensor to another."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(x).last_hidden_state


def hifigan() -> nn.Module:
    sizes = {"upsample_rates": [8, 8, 2, 2], "upsample_kernel_sizes": [16, 16, 4, 4]}
    network = transformers.SpeechT5HifiGan(transformers.SpeechT5HifiGanConfig(normalize_before=False, **sizes))
    # transformers' own start is so small that the signal fades to nothing.
    network.apply(lambda part: part.reset_parameters() if isinstance(part, nn.Conv1d | nn.ConvTranspose1d) else None)
    return network


def whisper_base_encoder() -> nn.Module:
    sizes = {"d_model": 512, "encoder_layers": 6, "encoder_ffn_dim": 2048}
    config = transformers.WhisperConfig(encoder_attention_heads=8, decoder_attention_heads=8, **sizes)
    return HiddenState(transformers.WhisperModel(config).encoder)


def vit_b16() -> nn.Module:
    return HiddenState(transformers.ViTModel(transformers.ViTConfig(), add_pooling_layer=False))


PICTURE = (3, 224, 224)
WORKLOADS: dict[str, tuple[Callable[[], nn.Module], tuple[int, ...]]] = {
    "hifigan": (hifigan, (1, 862, 80)),
    "whisper-base-encoder": (whisper_base_encoder, (1, 80, 3000)),
    "vit-b16": (vit_b16, (8, *PICTURE)),
    "resnet50": (torchvision.models.resnet50, (1, *PICTURE)),
    "resnet50-batch32": (torchvision.models.resnet50, (32, *PICTURE)),
    "mobilenet-v2": (torchvision.models.mobilenet_v2, (1, *PICTURE)),
}


@torch.no_grad()
def build(name: str, device: str) -> tuple[nn.Module, Tensor]:
    """The network and its input. Its batch norms hold that input's statistics, so that nothing overflows f16."""
    construct, shape = WORKLOADS[name]
    torch.manual_seed(0)
    x, network = torch.randn(shape, device=device), construct().to(device)
    for norm in (part for part in network.modules() if isinstance(part, nn.BatchNorm2d)):
        norm.momentum = 1.0
        nn.init.constant_(norm.weight, 0.3)
    network.train()
    network(x)
    return network.eval(), x
