#!/usr/bin/env python3
"""Measures a miniature against the truth on new scenes, task by task, with greedy search."""

import argparse
import random
import re
import statistics
from collections import defaultdict

import torch
from oracle import Oracle
from painter import picture
from questions import JSON_PROMPT, TRAINING_WEIGHTS, questions
from scenes import random_scene

LOCATION = re.compile(r"<loc_(\d+)>")


def location_errors(answer: str, truth: str) -> list[int] | None:
    """Each coordinate's error in bins, or None if anything else in the answer is wrong."""
    if LOCATION.sub("#", answer) != LOCATION.sub("#", truth):
        return None
    return [abs(int(a) - int(b)) for a, b in zip(LOCATION.findall(answer), LOCATION.findall(truth), strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("--scenes", type=int, default=50)
    args = parser.parse_args()
    oracle = Oracle(args.checkpoint)
    rng = random.Random("unseen")
    outcomes: dict[str, list[list[int] | None]] = defaultdict(list)
    scenes = [random_scene(rng) for _ in range(args.scenes)]
    images = [picture(scene, 480, 360) for scene in scenes]
    for task in TRAINING_WEIGHTS:
        forms = [questions(task, scene, rng) for scene in scenes]
        asked = [(image, rng.choice(options)) for image, options in zip(images, forms, strict=True) if options]
        inputs = oracle.processor(
            text=[question.prompt for _, question in asked],
            images=[image for image, _ in asked],
            padding=True,
            return_tensors="pt",
        )
        with torch.no_grad():
            ban = 0 if task == JSON_PROMPT else 3
            tokens = oracle.model.generate(**inputs, num_beams=1, max_new_tokens=64, no_repeat_ngram_size=ban)
        for row, (_, question) in zip(tokens, asked, strict=True):
            outcomes[task].append(location_errors(oracle.processor.decode(row[row > 2]), question.answer))

    for task, results in outcomes.items():
        errors = [error for result in results if result for error in result]
        spread = f"; bins off: median {statistics.median(errors):g}, worst {max(errors)}" if errors else ""
        print(f"{task:37} {sum(result is not None for result in results)} of {len(results)} right{spread}")


if __name__ == "__main__":
    main()
