"""Florence-2 with seeded random weights, scaled so that every term matters and f16 does not overflow."""

import torch
from checkpoints import TOKEN_TABLE
from torch import Tensor
from transformers import Florence2Config, Florence2ForConditionalGeneration

# "<s>Describe in detail what is shown in the image.</s>" in the published vocabulary
PUBLISHED_PROMPT = [0, 47066, 21700, 11, 4617, 99, 16, 2343, 11, 5, 2274, 4, 2]


def _scaled(name: str, noise: Tensor) -> Tensor:
    if name.endswith(".bias") or name == TOKEN_TABLE or name.endswith(("_embeddings.weight", "positions.weight")):
        return noise.mul_(0.1)
    if noise.ndim == 1:  # a norm's gain
        return noise.mul_(0.1).add_(1)
    damping = 0.3 if ".vision_tower.blocks." in name else 1.0  # nothing normalises DaViT's residual stream
    return noise.mul_(damping / noise[0].numel() ** 0.5)


def random_model(
    config: Florence2Config, device: str = "cpu", dtype: torch.dtype = torch.float32, seed: int = 0
) -> Florence2ForConditionalGeneration:
    """Every weight is exact in f16. The same seed gives other weights on another kind of device."""
    with torch.device("meta"):
        model = Florence2ForConditionalGeneration(config)
    generator = torch.Generator(device).manual_seed(seed)
    weights = {
        name: _scaled(name, torch.randn(parameter.shape, generator=generator, device=device)).half().to(dtype)
        for name, parameter in model.named_parameters()
    }
    temporal = model.model.multi_modal_projector.visual_temporal_embed
    waves = torch.stack(temporal.get_sinusoid_embeddings(temporal.max_seq_len, temporal.embed_dim), -1).flatten(1)
    weights["model.multi_modal_projector.visual_temporal_embed.pos_idx_to_embed"] = waves.half().to(device, dtype)
    tied = {name: weights[TOKEN_TABLE] for name in model.state_dict() if name not in weights}
    model.load_state_dict(weights | tied, assign=True)
    return model.eval().requires_grad_(False)
