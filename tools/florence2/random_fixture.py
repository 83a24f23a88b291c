#!/usr/bin/env python3
"""Writes tests/data/florence2/random: a small random model, and transformers' outputs for each of its graphs."""

from pathlib import Path

import torch
from checkpoints import make_config, save_checkpoint
from random_weights import random_model
from safetensors.torch import save_file
from torch import Tensor
from transformers import Florence2ForConditionalGeneration

FOLDER = Path(__file__).resolve().parents[2] / "tests/data/florence2/random"
VOCABULARY = 203
# batch, height, width, prompt length, answer length
CASES = {
    "square": (2, 64, 64, 7, 9),
    "wide": (1, 96, 160, 4, 1),
    "odd": (1, 75, 53, 62, 70),
    "windows": (1, 192, 48, 5, 3),
}


def run_case(model: Florence2ForConditionalGeneration, shape: tuple[int, ...]) -> dict[str, Tensor]:
    batch, height, width, prompt_length, answer_length = shape
    text, embed = model.model.language_model, model.get_input_embeddings()
    pixel = torch.randn(batch, 3, height, width)
    prompt_ids = torch.randint(VOCABULARY - 1, (batch, prompt_length))
    decoder_ids = torch.randint(VOCABULARY - 1, (batch, answer_length))
    image_features = model.get_image_features(pixel).pooler_output
    inputs_embeds = torch.cat([image_features, embed(prompt_ids)], 1)
    encoder_hidden = text.encoder(inputs_embeds=inputs_embeds).last_hidden_state
    hidden = text.decoder(input_ids=decoder_ids, encoder_hidden_states=encoder_hidden).last_hidden_state
    return {
        "pixel": pixel,
        "image_features": image_features,
        "prompt_ids": prompt_ids.int(),
        "inputs_embeds": inputs_embeds,
        "encoder_hidden": encoder_hidden,
        "decoder_ids": decoder_ids.int(),
        "decoder_inputs_embeds": embed(decoder_ids),
        "hidden": hidden,
        "logits": model.lm_head(hidden),
    }


def main() -> None:
    config = make_config(
        widths=[32, 32, 64, 96],
        depths=[1, 2, 1, 1],
        d_model=64,
        heads=2,
        ffn=96,
        layers=(2, 2),
        vocabulary=VOCABULARY,
        image_token=VOCABULARY - 1,
        positions=128,
    )
    save_checkpoint(random_model(config), FOLDER, side=64)
    # Reading it back makes the expected values those of the files as they are.
    model = Florence2ForConditionalGeneration.from_pretrained(FOLDER, dtype=torch.float32).requires_grad_(False)
    torch.manual_seed(0)
    tensors = {
        f"{case}.{name}": tensor.contiguous()
        for case, shape in CASES.items()
        for name, tensor in run_case(model, shape).items()
    }
    save_file(tensors, FOLDER.parent / "random_cases.safetensors")


if __name__ == "__main__":
    main()
