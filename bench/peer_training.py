#!/usr/bin/env python3
"""Times transformers and PEFT on the workloads of `pumice-bench training`, and prints one JSON object a line.

A step is forward, backward and AdamW for Florence-2-base with random weights, on 768x768 pixels that are on the device,
a 13-token prompt and 64 labels, with no dropout. Adapters have rank 8. On a GPU the frozen weights and the
activations are bf16, and the adapters f32.
"""

import argparse
import sys
from pathlib import Path

import torch
from peer_timing import median_ms, report
from peft import LoraConfig, get_peft_model

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools/florence2"))
from checkpoints import published_config
from random_weights import PUBLISHED_PROMPT, random_model

TEXT = r".*language_model.*\.(q_proj|k_proj|v_proj|out_proj|fc1|fc2)|lm_head"
TARGETS = {"text": TEXT, "all": TEXT + r"|.*vision_tower.*\.(qkv|proj|fc1|fc2)"}
IMAGE_TOKENS = 577
LABELS = 64


def measure(targets: str, batch: int, device: str) -> None:
    on_gpu = device == "cuda"
    dtype = torch.bfloat16 if on_gpu else torch.float32
    base = random_model(published_config("base"), device)
    torch.nn.Module.to(base, dtype)
    model = get_peft_model(base, LoraConfig(r=8, lora_alpha=8, target_modules=TARGETS[targets])).eval()
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=1e-4, fused=on_gpu)
    pixels = torch.randn(batch, 3, 768, 768).to(device, dtype)
    ids = torch.tensor([[base.config.image_token_id] * IMAGE_TOKENS + PUBLISHED_PROMPT] * batch, device=device)
    tokens = torch.randint(4, 51289, [batch, LABELS + 1], device=device)

    def step() -> None:
        with torch.autocast(device, torch.bfloat16, enabled=on_gpu):
            logits = model(input_ids=ids, pixel_values=pixels, decoder_input_ids=tokens[:, :-1], use_cache=False).logits
            loss = torch.nn.functional.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    ms = median_ms(step, on_gpu, 9 if on_gpu else 1, 2 if on_gpu else 1)
    peak = {"peak_device_mb": round(torch.cuda.max_memory_allocated() / 1e6)} if on_gpu else {}
    report(f"lora_step targets={targets} batch={batch}", "stock", ms, **peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--batch", type=int, action="append")
    args = parser.parse_args()
    for batch in args.batch or [1, 8]:
        for targets in TARGETS:
            measure(targets, batch, args.device)


if __name__ == "__main__":
    main()
