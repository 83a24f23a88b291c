"""Datasets of the miniature's scenes, whose shapes have names that it never saw. It needs no packages."""

import json
import math
import random
import struct
import sys
import zlib
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools/florence2"))
from scenes import COLOURS, Scene, Shape, random_scene

SIDE = 192
NAMES = {"square": "tile", "triangle": "tent", "diamond": "kite"}
LEARNING = ["--epochs", "6", "--learning-rate", "5e-3", "--alpha", "16"]
LEARNING_SCENES, PEFT_SCENES = 240, 12
# For the comparison with PEFT: each is 20 steps over `write_mixed`, of which every fourth is short.
RECIPES = {
    "text": {"targets": "text", "rank": 8, "alpha": 8, "batch": 2, "accumulate": 2, "seed": 0},
    "all": {"targets": "all", "rank": 4, "alpha": 6, "batch": 4, "accumulate": 1, "seed": 7},
}
RECIPE_EPOCHS, RECIPE_RATE = 5, 1e-3


def scenes(count: int, seed: str) -> list[Scene]:
    draws, found = random.Random(seed), list[Scene]()
    while len(found) < count:
        if (scene := random_scene(draws)).shapes:
            found.append(scene)
    return found


def png(scene: Scene) -> bytes:
    """The scene's shapes, without its words."""
    rows = [bytearray(round(255 * level) for level in scene.background) * SIDE for _ in range(SIDE)]
    for shape in scene.shapes:
        colour = bytes(round(255 * level) for level in COLOURS[shape.colour])
        xs, ys = ([(place + 0.5) * SIDE / 1000 for place in shape.outline[axis::2]] for axis in (0, 1))
        for y, row in enumerate(rows):
            crossings = [
                math.ceil(xs[i] + (xs[i - 1] - xs[i]) * (y + 0.5 - ys[i]) / (ys[i - 1] - ys[i]) - 0.5)
                for i in range(len(xs))
                if (ys[i] <= y + 0.5) != (ys[i - 1] <= y + 0.5)
            ]
            if crossings:
                row[3 * min(crossings) : 3 * max(crossings)] = colour * (max(crossings) - min(crossings))
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", SIDE, SIDE, 8, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row for row in rows)),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def write_images(folder: Path, drawn: list[Scene]) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"{index:03}.png" for index in range(len(drawn))]
    for index, scene in enumerate(drawn):
        (folder / names[index]).write_bytes(png(scene))
    return names


def corners(shape: Shape) -> list[float]:
    return [(place + 0.5) * SIDE / 1000 for place in shape.box]


def detections(scene: Scene) -> str:
    return "".join(NAMES[shape.kind] + "".join(f"<loc_{place}>" for place in shape.box) for shape in scene.shapes)


def caption(scene: Scene) -> str:
    return "I see " + ", ".join(f"one {shape.colour} {NAMES[shape.kind]}" for shape in scene.shapes) + "."


def write_coco(folder: Path, drawn: list[Scene]) -> None:
    names = write_images(folder, drawn)
    boxes = [(image, shape, *corners(shape)) for image, scene in enumerate(drawn) for shape in scene.shapes]
    file = {
        "categories": [{"id": index, "name": name} for index, name in enumerate(NAMES.values())],
        "images": [{"id": index, "file_name": name, "width": SIDE, "height": SIDE} for index, name in enumerate(names)],
        "annotations": [
            {"image_id": image, "category_id": list(NAMES).index(shape.kind), "bbox": [x1, y1, x2 - x1, y2 - y1]}
            for image, shape, x1, y1, x2, y2 in boxes
        ],
    }
    (folder / "_annotations.coco.json").write_text(json.dumps(file), encoding="utf-8")


def write_json_lines(folder: Path, records: list[dict[str, str]]) -> None:
    (folder / "annotations.jsonl").write_text("".join(json.dumps(line) + "\n" for line in records), encoding="utf-8")


def write_mixed(root: Path) -> None:
    """Two examples an image, with prompts and answers of many lengths."""
    for split, count in (("train", 7), ("valid", 3)):
        drawn = scenes(count, split)
        records = []
        for index, image in enumerate(write_images(root / split, drawn)):
            prompt = "<CAPTION>" if index % 2 else "Say what you see in this image, from the left to the right."
            records.append({"image": image, "prefix": "<OD>", "suffix": detections(drawn[index])})
            records.append({"image": image, "prefix": prompt, "suffix": caption(drawn[index])})
        write_json_lines(root / split, records)
