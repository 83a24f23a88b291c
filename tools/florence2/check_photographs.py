#!/usr/bin/env python3
"""Runs photographs through random weights in Microsoft's layout, and compares Pumice's answers with PyTorch's in f32.

FILES is a folder with config.json, preprocessor_config.json and tokenizer.json from microsoft/Florence-2-base. The
checkpoint gets those, and the stale generation_config.json that fine-tunes carry. pumice-florence2 and pumice-bench
must be on the PATH.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from checkpoints import GENERATION, make_config, write_json
from PIL import Image
from random_weights import PUBLISHED_PROMPT, random_model
from safetensors.torch import save_file
from tokenizers import Tokenizer
from torch import Tensor
from transformers import Florence2Config, GenerationConfig
from transformers.modeling_outputs import BaseModelOutput

STALE_GENERATION = {"bos_token_id": 2, "eos_token_id": 1, "pad_token_id": 0}
END, UNKNOWN = 2, 3
STEPS = 64
CANDIDATE = "A photograph of an astronaut, a cat, a rocket and a cup of café crème."
# Relative errors: of the logits, and of a log-likelihood.
LIMITS = {"f16": (1e-2, 1e-3), "f32": (1e-4, 1e-5)}
MICROSOFT_NAMES = [
    (r"^model\.language_model\.", "language_model.model."),
    (r"^model\.(multi_modal_projector\.)?", ""),
    (r"^image_projection\.weight", "image_projection"),
    (r"^image_position_embed", "image_pos_embed"),
    (r"(convs\.\d+)\.conv\.", r"\1.proj."),
    (r"_block\.(conv[12]|window_attn|channel_attn)\.", r"_block.\1.fn."),
    (r"(conv[12]\.fn)\.", r"\1.dw."),
    (r"spatial_block\.norm1", "spatial_block.window_attn.norm"),
    (r"channel_block\.norm1", "channel_block.channel_attn.norm"),
    (r"_block\.ffn\.", "_block.ffn.fn.net."),
    (r"_block\.norm2", "_block.ffn.norm"),
]


def config_of(files: Path) -> Florence2Config:
    config = json.loads((files / "config.json").read_text())
    text, vision = config["text_config"], config["vision_config"]
    return make_config(
        widths=vision["dim_embed"],
        depths=vision["depths"],
        d_model=text["d_model"],
        heads=text["encoder_attention_heads"],
        ffn=text["encoder_ffn_dim"],
        layers=(text["encoder_layers"], text["decoder_layers"]),
        vocabulary=text["vocab_size"],
        image_token=UNKNOWN,  # This layout has no token for an image.
    )


def pixels_of(photo: Path, files: Path) -> Tensor:
    settings = json.loads((files / "preprocessor_config.json").read_text())
    size = settings["size"]["width"], settings["size"]["height"]
    samples = torch.tensor(np.array(Image.open(photo).convert("RGB").resize(size, settings["resample"])))
    return ((samples / 255 - torch.tensor(settings["image_mean"])) / torch.tensor(settings["image_std"])).permute(
        2, 0, 1
    )


class Reference:
    """PyTorch's side, with a bias for the end token that lets every answer end before the limit."""

    def __init__(self, files: Path, photos: list[Path]) -> None:
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.model: Any = random_model(config_of(files), self.device)
        self.pixels = torch.stack([pixels_of(photo, files) for photo in photos])
        image_tokens = self.pixels[0, 0].numel() // 32**2 + 1
        ids = torch.tensor([[UNKNOWN] * image_tokens + PUBLISHED_PROMPT] * len(photos), device=self.device)
        self.encoded = self.model(input_ids=ids, pixel_values=self.pixels.to(self.device)).encoder_last_hidden_state
        self.forced = [END, *torch.randint(4, 51289, [STEPS - 1], generator=torch.Generator().manual_seed(1)).tolist()]

        logits = self.logits(self.forced)[:, 1:]
        self.bias = torch.zeros(logits.shape[-1], device=self.device)
        self.model.lm_head.bias = torch.nn.Parameter(self.bias, requires_grad=False)
        self.bias[END] = float((logits.amax(-1) - logits[..., END]).min().floor())
        self.answers = self.generate()
        while max(map(len, self.answers)) > STEPS:
            self.bias[END] += 0.5
            self.answers = self.generate()

    def logits(self, ids: list[int]) -> Tensor:
        batch = torch.tensor([ids] * len(self.pixels), device=self.device)
        return self.model(encoder_outputs=BaseModelOutput(self.encoded), decoder_input_ids=batch).logits.cpu()

    def log_likelihoods(self, tokens: list[int]) -> Tensor:
        return self.logits([END, *tokens[:-1]]).log_softmax(-1)[:, range(len(tokens)), tokens].sum(1)

    def generate(self) -> list[list[int]]:
        self.model.generation_config = GenerationConfig(**GENERATION, max_new_tokens=STEPS)
        rows = self.model.generate(encoder_outputs=BaseModelOutput(self.encoded)).tolist()
        return [row[: row.index(END, 1) + 1] for row in rows]

    def save(self, folder: Path) -> None:
        weights = {"language_model.final_logits_bias": self.bias[None]}
        for name, tensor in self.model.state_dict().items():
            if name.startswith("lm_head.") or name.endswith("embed_tokens.weight"):
                continue
            for pattern, replacement in MICROSOFT_NAMES:
                name = re.sub(pattern, replacement, name)
            weights[name] = tensor.T if name == "image_projection" else tensor
        save_file(
            {name: each.half().contiguous().cpu() for name, each in weights.items()}, folder / "model.safetensors"
        )
        write_json(folder / "generation_config.json", STALE_GENERATION)
        common = {"prompt_ids": torch.tensor(PUBLISHED_PROMPT).int(), "decoder_ids": torch.tensor(self.forced).int()}
        for index, logits in enumerate(self.logits(self.forced)):
            own = {"pixels": self.pixels[index].contiguous(), "logits": logits.contiguous()}
            save_file(common | own, folder.with_name(f"reference_{index}.safetensors"))


def json_lines(*command: object) -> list[Any]:
    output = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE).stdout
    return [json.loads(line) for line in output.splitlines()]


def verdict(passed: bool, text: str) -> bool:
    print("ok  " if passed else "FAIL", text, flush=True)
    return passed


def check(reference: Reference, folder: Path, photos: list[Path], device: str, precision: str) -> bool:
    flags = ["--model", folder, "--device", device, "--precision", precision]
    job = ["pumice-florence2", *flags, "--json", "--prompt", "<DETAILED_CAPTION>", *photos]
    logit_limit, score_limit = LIMITS[precision]

    answers = json_lines(*job)
    same = [answer["tokens"] == tokens for answer, tokens in zip(answers, reference.answers, strict=True)]
    ended = not any(answer["truncated"] for answer in answers)
    lengths = [len(answer["tokens"]) for answer in answers]
    # Random weights give near-ties, which f16 may break either way.
    passed = verdict(
        ended and (all(same) or precision == "f16"),
        f"{precision}: answers of {lengths} tokens; {sum(same)} of {len(same)} are transformers'",
    )

    tokens = [
        0,
        *Tokenizer.from_file(str(folder / "tokenizer.json")).encode(CANDIDATE, add_special_tokens=False).ids,
        END,
    ]
    expected = reference.log_likelihoods(tokens)
    scores = torch.tensor([line["candidates"][0]["log_likelihood"] for line in json_lines(*job, "--score", CANDIDATE)])
    error, spread = float((scores / expected - 1).abs().max()), float(expected.min() / expected.max() - 1)
    passed &= verdict(
        error <= score_limit,
        f"{precision}: log-likelihoods from the files off by {error:.1e}; the photographs differ by {spread:.1e}",
    )

    for index, photo in enumerate(photos):
        stored = folder.with_name(f"reference_{index}.safetensors")
        error = json_lines("pumice-bench", "florence2", *flags, "--repeats", 1, "--reference", stored)[-1][
            "relative_error"
        ]
        passed &= verdict(error <= logit_limit, f"{precision}: logits for {photo.name} off by {error:.1e}")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", type=Path, metavar="FILES")
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--device", default="vulkan", help="for Pumice; PyTorch takes CUDA if it can")
    parser.add_argument("--precision", choices=LIMITS, nargs="+", default=list(LIMITS))
    args = parser.parse_args()

    # TF32 keeps no more bits than f16, which is what the reference is meant to judge.
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    reference = Reference(args.files, args.photos)
    print(f"transformers' answers have {list(map(len, reference.answers))} tokens", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "checkpoint")
        folder.mkdir()
        for name in ("config.json", "preprocessor_config.json", "tokenizer.json"):
            shutil.copyfile(args.files / name, folder / name)
        reference.save(folder)
        results = [check(reference, folder, args.photos, args.device, precision) for precision in args.precision]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
