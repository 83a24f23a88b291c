#!/usr/bin/env python3
"""Writes seeded random PEFT adapters for the miniature, and the answers that they give, into tests/data/florence2."""

import json
from pathlib import Path
from typing import Any

import torch
from checkpoints import write_json
from demo_images import ASSETS
from golden_fixture import CANDIDATES, FOLDER, ask, score
from oracle import Oracle, Request, Search, write_records
from peft import LoraConfig, PeftModel, get_peft_model
from safetensors.torch import load_file, save_file

MINIATURE = ASSETS / "miniature"
ADAPTERS: dict[str, dict[str, Any]] = {
    "plain": {"r": 2, "lora_alpha": 4, "target_modules": ["q_proj", "v_proj"]},
    "rslora": {"r": 3, "lora_alpha": 2, "use_rslora": True, "target_modules": ["out_proj", "qkv"]},
    "head": {"r": 2, "lora_alpha": 3, "target_modules": ["fc2", "lm_head", "convs.1.conv"]},
}


def write_adapter(folder: Path, settings: dict[str, Any]) -> None:
    torch.manual_seed(0)
    model = get_peft_model(Oracle(MINIATURE).model, LoraConfig(**settings))
    for name, parameter in model.named_parameters():
        if "lora_B" in name:  # PEFT starts it at zero, which would change nothing
            torch.nn.init.normal_(parameter, std=0.05)
    model.save_pretrained(str(folder))
    (folder / "README.md").unlink()

    # PEFT stores a copy of a targeted lm_head beside its factors. It came from f16, so this loses nothing.
    weights = load_file(folder / "adapter_model.safetensors")
    weights = {name: tensor.clone() if "lora_" in name else tensor.half() for name, tensor in weights.items()}
    save_file(weights, folder / "adapter_model.safetensors", metadata={"format": "pt"})
    config = json.loads((folder / "adapter_config.json").read_text())
    config |= {"base_model_name_or_path": "assets/miniature", "target_modules": settings["target_modules"]}
    write_json(folder / "adapter_config.json", config)


def main() -> None:
    for name, settings in ADAPTERS.items():
        folder = FOLDER / "lora" / name
        write_adapter(folder, settings)
        oracle = Oracle(MINIATURE)
        PeftModel.from_pretrained(oracle.model, folder)  # changes the model in place, without merging
        searches = [Search(1, 32), Search(3, 32)]
        write_records(
            FOLDER / "lora" / f"{name}.json",
            {"model": "assets/miniature", "lora": f"lora/{name}"},
            cases=[case for task in ("<CAPTION>", "<OD>") for case in ask(oracle, "demo.png", Request(task), searches)],
            score_cases=[score(oracle, "demo.png", Request("<CAPTION>"), CANDIDATES)],
        )


if __name__ == "__main__":
    main()
