#!/usr/bin/env python3
"""Writes a full-size Florence-2 checkpoint with random weights, for benchmarks and for checking arithmetic.

--reference adds reference.safetensors: "pixels" f32 [1, 3, 768, 768], already normalised; "prompt_ids" i32 [13];
"decoder_ids" i32 [64], from the start token on; and PyTorch's f32 "logits" [64, vocabulary] after each decoder id.
"""

import argparse
import shutil
from pathlib import Path

import torch
from checkpoints import published_config, save_checkpoint
from random_weights import PUBLISHED_PROMPT, random_model
from safetensors.torch import save_file
from transformers import Florence2ForConditionalGeneration

SIDE = 768
IMAGE_TOKENS = 577
STEPS = 64


def reference(model: Florence2ForConditionalGeneration) -> dict[str, torch.Tensor]:
    # TF32 keeps no more bits than f16, which is what the reference is meant to judge.
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    generator = torch.Generator().manual_seed(1)
    pixels = torch.randn(1, 3, SIDE, SIDE, generator=generator)
    decoder_ids = torch.randint(4, 51289, [STEPS], generator=generator)
    decoder_ids[0] = 2
    logits = model(
        input_ids=torch.tensor([[model.config.image_token_id] * IMAGE_TOKENS + PUBLISHED_PROMPT], device=model.device),
        pixel_values=pixels.to(model.device),
        decoder_input_ids=decoder_ids[None].to(model.device),
        use_cache=False,
    ).logits
    return {
        "pixels": pixels,
        "prompt_ids": torch.tensor(PUBLISHED_PROMPT, dtype=torch.int32),
        "decoder_ids": decoder_ids.int(),
        "logits": logits[0].cpu().contiguous(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", choices=["base", "large"], default="base")
    parser.add_argument("--tokenizer", type=Path, metavar="FILE", help="a published tokenizer.json to copy in")
    parser.add_argument("--reference", action="store_true", help="also write reference.safetensors")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    if args.tokenizer:
        shutil.copyfile(args.tokenizer, args.folder / "tokenizer.json")
    model = random_model(published_config(args.size), args.device)
    save_checkpoint(model, args.folder, SIDE)
    if args.reference:
        save_file(reference(model), args.folder / "reference.safetensors")


if __name__ == "__main__":
    main()
