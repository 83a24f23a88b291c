#!/usr/bin/env python3
"""Writes tests/data/florence2/finetune: PEFT's losses, and its tokens with an adapter that pumice-finetune learnt.

PEFT trains from the start and on the batches that the seed gives pumice-finetune, which draws from MT19937.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch
from checkpoints import write_json
from oracle import Oracle, Request, Search, write_records
from peft import LoraConfig, PeftModel, get_peft_model
from PIL import Image

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/cli"))
import renamed_shapes as shapes

ROOT = Path(__file__).resolve().parents[2]
MINIATURE = ROOT / "assets/miniature"
FOLDER = ROOT / "tests/data/florence2"
TEXT = r".*language_model.*\.(q_proj|k_proj|v_proj|out_proj|fc1|fc2)|lm_head"
TARGETS = {"text": TEXT, "all": TEXT + r"|.*vision_tower.*\.(qkv|proj|fc1|fc2)"}


def read_lines(folder: Path) -> list[dict[str, Any]]:
    lines = [json.loads(line) for line in (folder / "annotations.jsonl").read_text().splitlines()]
    return [line | {"image": Image.open(folder / line["image"])} for line in lines]


def mean_loss(model: Any, processor: Any, lines: list[dict[str, Any]]) -> torch.Tensor:
    images, prompts, answers = ([line[key] for line in lines] for key in ("image", "prefix", "suffix"))
    inputs = processor(text=prompts, images=images, padding=True, return_tensors="pt")
    labels = processor.tokenizer(answers, padding=True, return_tensors="pt")
    tokens = torch.cat([torch.full([len(lines), 1], 2), labels.input_ids[:, :-1]], 1)
    logits = model(**inputs, decoder_input_ids=tokens, use_cache=False).logits
    counted = labels.attention_mask.bool()
    return torch.nn.functional.cross_entropy(logits[counted], labels.input_ids[counted])


def peft_losses(data: Path, name: str) -> dict[str, list[float]]:
    recipe: dict[str, Any] = shapes.RECIPES[name]
    oracle = Oracle(MINIATURE)
    config = LoraConfig(
        r=recipe["rank"], lora_alpha=recipe["alpha"], use_rslora=name == "all", target_modules=TARGETS[name]
    )
    model = get_peft_model(oracle.model, config).eval()
    draws = np.random.RandomState(recipe["seed"])
    starts = {
        key.split("model.", 2)[2].removeprefix("model."): a for key, a in model.named_parameters() if "lora_A" in key
    }
    for _, a in sorted(starts.items()):
        bits = draws.randint(0, 2**32, tuple(a.shape), np.uint32)
        a.data = torch.tensor((bits * 2.0**-31 - 1) / a.shape[1] ** 0.5).float()

    train, valid = read_lines(data / "train"), read_lines(data / "valid")
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(weights, shapes.RECIPE_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, 20)
    size = recipe["batch"] * recipe["accumulate"]
    losses: dict[str, list[float]] = {"loss": [], "validation_loss": []}
    for _ in range(shapes.RECIPE_EPOCHS):
        order = np.argsort(draws.randint(0, 2**32, len(train), np.uint32), kind="stable")
        for first in range(0, len(train), size):
            loss = mean_loss(model, oracle.processor, [train[i] for i in order[first : first + size]])
            loss.backward()
            torch.nn.utils.clip_grad_norm_(weights, 1)
            optimizer.step()
            optimizer.zero_grad()
            schedule.step()
            losses["loss"].append(round(loss.item(), 6))
        with torch.no_grad():
            losses["validation_loss"].append(round(mean_loss(model, oracle.processor, valid).item(), 6))
    return losses


def write_learnt_adapter(program: str, scratch: Path, folder: Path) -> None:
    shapes.write_coco(scratch / "coco", shapes.scenes(shapes.LEARNING_SCENES, "train"))
    paths = ["--model", "assets/miniature", "--data", str(scratch / "coco"), "--output", str(scratch / "out")]
    subprocess.run([program, "--device", "cpu", *paths, *shapes.LEARNING], cwd=ROOT, check=True)
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("adapter_config.json", "adapter_model.safetensors"):
        shutil.copyfile(scratch / "out" / name, folder / name)


def write_tokens(scratch: Path, adapter: Path) -> None:
    oracle = Oracle(MINIATURE)
    PeftModel.from_pretrained(oracle.model, adapter)  # changes the model in place, without merging
    cases = []
    for name in shapes.write_images(scratch, shapes.scenes(shapes.PEFT_SCENES, "new")):
        answers = oracle.answers(Image.open(scratch / name), Request("<OD>"), [Search(1, 64, no_repeat=0)])
        cases += [{"image": name, "text": answer["text"], "tokens": answer["tokens"]} for answer in answers]
    write_records(
        adapter.with_name("tokens.json"), {"model": "assets/miniature", "lora": "finetune/adapter"}, cases=cases
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--program", default="build/bin/pumice-finetune", help="from the checkout's root")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch, folder = Path(name), FOLDER / "finetune"
        write_learnt_adapter(args.program, scratch, folder / "adapter")
        write_tokens(scratch / "new", folder / "adapter")
        shapes.write_mixed(scratch)
        write_json(folder / "losses.json", {recipe: peft_losses(scratch, recipe) for recipe in shapes.RECIPES})


if __name__ == "__main__":
    main()
