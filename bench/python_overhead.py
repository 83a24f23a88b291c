#!/usr/bin/env python3
"""Times a batch-1 caption through the installed Python package, in turns with pumice-bench on the same work."""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import pumice

TOKENS = 64
WORKLOAD = f"generate{TOKENS} batch=1 beams=1"


def link_with_fixed_length(checkpoint: Path, folder: Path) -> None:
    """pumice-bench bans the end token, which only a checkpoint's settings can do from Python."""
    for file in checkpoint.resolve().iterdir():
        if file.name != "generation_config.json":
            (folder / file.name).symlink_to(file)
    (folder / "generation_config.json").write_text(json.dumps({"min_length": TOKENS + 2}))


def python_ms(model: pumice.florence2.Model, repeats: int) -> float:
    pixels = np.random.default_rng(0).integers(0, 256, (*model.image_size[::-1], 3), np.uint8)

    def caption() -> float:
        start = time.perf_counter()
        result = model.run(pixels, "detailed-caption", beams=1, no_repeat=3, max_tokens=TOKENS)
        elapsed = time.perf_counter() - start
        if len(result.tokens) != TOKENS + 1:
            raise SystemExit(f"an answer has {len(result.tokens) - 1} tokens, not {TOKENS}")
        return 1000 * elapsed

    caption()
    warm = time.perf_counter() + 0.5  # As pumice-bench does, for the GPU's clock.
    while time.perf_counter() < warm:
        caption()
    return statistics.median(caption() for _ in range(repeats))


def bench_ms(arguments: argparse.Namespace) -> float:
    flags = ["--model", arguments.model, "--device", arguments.device, "--repeats", str(arguments.repeats)]
    output = subprocess.run([arguments.bench, "florence2", *flags], check=True, stdout=subprocess.PIPE).stdout
    return next(line["ms"] for line in map(json.loads, output.splitlines()) if line["workload"] == WORKLOAD)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, required=True, help="a checkpoint folder")
    parser.add_argument("--tokenizer", help="for a checkpoint that has none")
    parser.add_argument("--bench", default="build/bin/pumice-bench")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--repeats", type=int, default=50)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        link_with_fixed_length(arguments.model, Path(folder))
        model = pumice.florence2.Model(folder, arguments.device, tokenizer=arguments.tokenizer)
        rounds = [(python_ms(model, arguments.repeats), bench_ms(arguments)) for _ in range(arguments.rounds)]
    ours, theirs = (statistics.median(times) for times in zip(*rounds, strict=True))
    figures = {"ms": round(ours, 3), "bench_ms": theirs, "overhead_percent": round(100 * (ours / theirs - 1), 2)}
    device = {"device": model.device.description, "tier": model.device.tier}
    print(json.dumps({"workload": WORKLOAD, "peer": "pumice from Python"} | figures | device))


if __name__ == "__main__":
    main()
