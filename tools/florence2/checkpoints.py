"""Florence-2 at any size, and the files of a checkpoint in transformers' layout."""

import json
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from transformers import Florence2Config, Florence2ForConditionalGeneration

MEAN = (0.485, 0.456, 0.406)
DEVIATION = (0.229, 0.224, 0.225)
TOKEN_TABLE = "model.language_model.shared.weight"
GENERATION = {
    "bos_token_id": 0,
    "pad_token_id": 1,
    "eos_token_id": 2,
    "decoder_start_token_id": 2,
    "forced_bos_token_id": 0,
    "forced_eos_token_id": 2,
    "num_beams": 3,
    "early_stopping": True,
    "no_repeat_ngram_size": 3,
}
PARSERS = ("ocr", "pure_text", "description_with_bboxes", "description_with_polygons", "polygons", "bboxes")


def make_config(
    *,
    widths: list[int],
    depths: list[int],
    d_model: int,
    heads: int,
    ffn: int,
    layers: tuple[int, int],
    vocabulary: int,
    image_token: int,
    positions: int = 1024,
) -> Florence2Config:
    """`layers` counts the encoder's, then the decoder's. Vision heads and groups are 32 channels wide."""
    text: dict[str, Any] = {
        "model_type": "bart",
        "vocab_size": vocabulary,
        "d_model": d_model,
        "max_position_embeddings": positions,
        "dropout": 0.0,
    }
    for half, count in zip(("encoder", "decoder"), layers, strict=True):
        text |= {f"{half}_layers": count, f"{half}_attention_heads": heads, f"{half}_ffn_dim": ffn}
    groups = [width // 32 for width in widths]
    vision = {
        "embed_dim": widths,
        "depths": depths,
        "num_heads": groups,
        "num_groups": groups,
        "projection_dim": d_model,
        "drop_path_rate": 0.0,
    }
    return Florence2Config(text_config=text, vision_config=vision, image_token_id=image_token)


def published_config(size: str) -> Florence2Config:
    """The dimensions of Florence-2-base or -large."""
    first_width, d_model, layers = {"base": (128, 768, 6), "large": (256, 1024, 12)}[size]
    return make_config(
        widths=[first_width << stage for stage in range(4)],
        depths=[1, 1, 9, 1],
        d_model=d_model,
        heads=d_model // 64,
        ffn=4 * d_model,
        layers=(layers, layers),
        vocabulary=51328,
        image_token=51289,
    )


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n")


def _processor_config(side: int) -> dict[str, Any]:
    parsers: dict[str, Any] = {name: {} for name in (*PARSERS, "description_with_bboxes_or_polygons")}
    parsers["phrase_grounding"] = {"banned_grounding_tokens": ["it", "the image", "image", "the", "a", "an"]}
    return {
        "processor_class": "Florence2Processor",
        "image_processor": {
            "image_processor_type": "CLIPImageProcessor",
            "do_convert_rgb": True,
            "do_resize": True,
            "size": {"height": side, "width": side},
            "resample": 3,
            "do_center_crop": False,
            "do_rescale": True,
            "rescale_factor": 1 / 255,
            "do_normalize": True,
            "image_mean": MEAN,
            "image_std": DEVIATION,
            "image_seq_length": (side // 32) ** 2 + 1,
        },
        "post_processor_config": parsers,
    }


def save_checkpoint(model: Florence2ForConditionalGeneration, folder: Path, side: int) -> None:
    """Everything but the tokenizer, with weights in f16 and the tied token table stored once."""
    folder.mkdir(parents=True, exist_ok=True)
    weights = {
        name: tensor.to(torch.float16).contiguous().cpu()
        for name, tensor in model.state_dict().items()
        if not name.endswith(("embed_tokens.weight", "lm_head.weight"))
    }
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    (folder / "model.safetensors").chmod(0o644)
    config = json.loads(model.config.to_json_string())
    write_json(folder / "config.json", config | {"architectures": [type(model).__name__], "dtype": "float16"})
    write_json(folder / "generation_config.json", GENERATION)
    write_json(folder / "processor_config.json", _processor_config(side))
