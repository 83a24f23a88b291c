#!/usr/bin/env python3
"""Trains the miniature Florence-2 in assets/miniature on drawn scenes. The defaults suit one data-centre GPU."""

import argparse
import multiprocessing
import os
import time
from pathlib import Path

import numpy as np
from vocabulary import train_tokenizer

from examples import make_examples

CHUNK = 2000
TOKENIZER_CONFIG = {
    "tokenizer_class": "BartTokenizer",
    "add_prefix_space": False,
    "extra_special_tokens": {"image_token": "<image>"},
    "model_max_length": 1024,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the checkpoint goes")
    parser.add_argument("--seconds", type=float, default=200, help="wall time, set-up included")
    parser.add_argument("--scenes", type=int, default=400_000)
    parser.add_argument("--batch", type=int, default=128, help="scenes a step")
    args = parser.parse_args()
    deadline = time.monotonic() + args.seconds

    os.environ["TOKENIZERS_PARALLELISM"] = "false"  # its threads would not survive the fork
    tokenizer = train_tokenizer()
    jobs = [(tokenizer.to_str(), CHUNK, seed) for seed in range(1, max(1, args.scenes // CHUNK) + 1)]
    with multiprocessing.Pool(max(1, (os.cpu_count() or 1) - 2)) as pool:
        pending = pool.starmap_async(make_examples, jobs, chunksize=1)
        # These take many seconds to load, which the workers put to use.
        import torch
        from checkpoints import save_checkpoint, write_json
        from training import SIDE, Trainer

        chunks = pending.get()
    examples = {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    torch.backends.cudnn.benchmark = True
    torch.backends.cuda.enable_cudnn_sdp(False)  # planning it costs more than it saves in a run this short
    torch.set_float32_matmul_precision("high")
    trainer = Trainer(tokenizer, examples, args.batch, "cuda" if torch.cuda.is_available() else "cpu")
    try:
        trainer.run(deadline)
    finally:
        save_checkpoint(trainer.model, args.folder, SIDE)
        tokenizer.save(str(args.folder / "tokenizer.json"), pretty=False)
        write_json(args.folder / "tokenizer_config.json", TOKENIZER_CONFIG)


if __name__ == "__main__":
    main()
