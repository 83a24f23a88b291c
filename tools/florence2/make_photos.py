#!/usr/bin/env python3
"""Fills a folder with distinct 2-megapixel JPEGs that cost as much to decode as photographs, for benchmarks."""

import argparse
import functools
import multiprocessing
import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops
from skimage import data

SIZE = (1632, 1224)
MARGIN = 512


@functools.cache
def _canvases() -> list[Image.Image]:
    """Enlarged photographs, with grain in place of the fine detail that enlarging cannot give."""
    width, height = SIZE[0] + MARGIN, SIZE[1] + MARGIN
    grain = Image.fromarray(np.random.default_rng(0).integers(0, 21, (height, width), dtype=np.uint8)).convert("RGB")
    photos = (data.astronaut(), data.coffee(), data.rocket())
    return [ImageChops.add(Image.fromarray(photo).resize((width, height)), grain, offset=-10) for photo in photos]


def write_photo(folder: Path, index: int) -> None:
    rng = random.Random(index)
    left, top = rng.randrange(MARGIN), rng.randrange(MARGIN)
    photo = rng.choice(_canvases()).crop((left, top, left + SIZE[0], top + SIZE[1]))
    inset = rng.choice(_canvases()).crop((top, left, top + MARGIN, left + MARGIN))
    photo.paste(inset, (rng.randrange(SIZE[0] - MARGIN), rng.randrange(SIZE[1] - MARGIN)))
    photo.save(folder / f"photo-{index:05}.jpg", quality=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("count", type=int)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    _canvases()  # forked workers inherit them
    with multiprocessing.Pool() as pool:
        pool.map(functools.partial(write_photo, args.folder), range(args.count))


if __name__ == "__main__":
    main()
