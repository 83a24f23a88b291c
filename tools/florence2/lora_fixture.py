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
from peft.tuners.trainable_tokens import TrainableTokensLayer
from safetensors.torch import load_file, save_file

MINIATURE = ASSETS / "miniature"
ADAPTERS: dict[str, dict[str, Any]] = {
    "plain": {"r": 2, "lora_alpha": 4, "target_modules": ["q_proj", "v_proj"]},
    "rslora": {"r": 3, "lora_alpha": 2, "use_rslora": True, "target_modules": ["out_proj", "qkv"]},
    "head": {"r": 2, "lora_alpha": 3, "target_modules": ["fc2", "lm_head", "convs.1.conv"]},
}
NEW_TOKENS, NEW_IDS = ["<a>", "<b>", "<c>"], [1567, 1568, 1569]
TOKEN_ADAPTERS: dict[str, Any] = {"tokens": NEW_IDS, "token_lists": {"shared": NEW_IDS, "lm_head": [1569, 2]}}
SEARCHES = [Search(1, 32), Search(3, 32)]


def with_new_tokens() -> Oracle:
    torch.manual_seed(0)
    oracle = Oracle(MINIATURE)
    oracle.processor.tokenizer.add_tokens(NEW_TOKENS, special_tokens=True)
    oracle.model.resize_token_embeddings(len(oracle.processor.tokenizer))
    return oracle


def write_adapter(base: Oracle, folder: Path, settings: dict[str, Any]) -> None:
    torch.manual_seed(0)
    model = get_peft_model(base.model, LoraConfig(**settings))
    for name, parameter in model.named_parameters():
        if "lora_B" in name:  # PEFT starts it at zero, which would change nothing
            torch.nn.init.normal_(parameter, std=0.05)
        elif "trainable_tokens_delta" in name:
            parameter.data += 0.05 * torch.randn_like(parameter)
    model.save_pretrained(str(folder))
    (folder / "README.md").unlink()

    # PEFT stores a copy of a targeted lm_head beside its factors. It came from f16, so this loses nothing.
    weights = load_file(folder / "adapter_model.safetensors")
    weights = {name: tensor.half() if "base_layer" in name else tensor.clone() for name, tensor in weights.items()}
    save_file(weights, folder / "adapter_model.safetensors", metadata={"format": "pt"})
    config = json.loads((folder / "adapter_config.json").read_text())
    config |= {"base_model_name_or_path": "assets/miniature", "target_modules": settings["target_modules"]}
    write_json(folder / "adapter_config.json", config)


def write_token_adapter(name: str, indices: Any) -> None:
    folder = FOLDER / "lora" / name
    settings = {"r": 1, "target_modules": ["decoder.layers.0.fc1"], "trainable_token_indices": indices}
    write_adapter(with_new_tokens(), folder, settings)
    oracle = with_new_tokens()
    PeftModel.from_pretrained(oracle.model, folder)
    texts, prompt = ["A red square.", "A <b> red<c> square<a>."], Request("What <c> does the <b> image describe?")
    lists = {
        "cases": ask(oracle, "demo.png", prompt, SEARCHES),
        "score_cases": [score(oracle, "demo.png", Request("<CAPTION>"), texts)],
        "prompt_cases": [score(oracle, "demo.png", prompt, texts)],
    }
    if name == "tokens":
        for layer in oracle.model.modules():
            if isinstance(layer, TrainableTokensLayer):
                layer.enable_adapters(False)
        lists["untrained_cases"] = [score(oracle, "demo.png", prompt, texts)]
    write_records(FOLDER / "lora" / f"{name}.json", {"model": "assets/miniature", "lora": f"lora/{name}"}, **lists)


def main() -> None:
    for name, indices in TOKEN_ADAPTERS.items():
        write_token_adapter(name, indices)
    for name, settings in ADAPTERS.items():
        folder = FOLDER / "lora" / name
        write_adapter(Oracle(MINIATURE), folder, settings)
        oracle = Oracle(MINIATURE)
        PeftModel.from_pretrained(oracle.model, folder)  # changes the model in place, without merging
        write_records(
            FOLDER / "lora" / f"{name}.json",
            {"model": "assets/miniature", "lora": f"lora/{name}"},
            cases=[case for task in ("<CAPTION>", "<OD>") for case in ask(oracle, "demo.png", Request(task), SEARCHES)],
            score_cases=[score(oracle, "demo.png", Request("<CAPTION>"), CANDIDATES)],
        )


if __name__ == "__main__":
    main()
