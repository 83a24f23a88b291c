#!/usr/bin/env python3
"""Writes the demo's two pictures into assets/."""

from pathlib import Path

from painter import picture
from PIL import Image
from scenes import Scene, Shape, Word
from skimage import data

ASSETS = Path(__file__).resolve().parents[2] / "assets"
DEMO_SIZE = (640, 480)
DEMO_SCENE = Scene(
    [
        Shape("square", "red", (70, 500, 340, 860)),
        Shape("triangle", "blue", (360, 110, 650, 500)),
        Shape("diamond", "green", (730, 570, 920, 820)),
    ],
    [Word("OPEN", (680, 120, 940, 245))],
)


def main() -> None:
    picture(DEMO_SCENE, *DEMO_SIZE).save(ASSETS / "scene.png", optimize=True)
    Image.fromarray(data.astronaut()).save(ASSETS / "astronaut.jpg", quality=90)


if __name__ == "__main__":
    main()
