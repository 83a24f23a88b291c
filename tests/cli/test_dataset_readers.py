"""pycocotools and supervision read the datasets back, and find the shapes that were drawn."""

import contextlib
import io
import json
from pathlib import Path
from typing import Any

from harness import READERS, CliTest, golden, needs_readers, records

if READERS.is_dir():
    import numpy as np
    import supervision as sv
    import yaml
    from PIL import Image
    from pycocotools.coco import COCO

OUTPUTS = ["--coco", "coco.json", "--yolo", "yolo", "--masks", "masks"]
# The miniature's coordinates are within 7 of the 1,000 bins of the truth.
TOLERANCE = 0.007


def overlap(first: Any, second: Any) -> float:
    return (first & second).sum() / (first | second).sum()


@needs_readers
class Readers(CliTest):
    def coco(self) -> "COCO":
        with contextlib.redirect_stdout(io.StringIO()):
            return COCO(self.folder / "coco.json")

    def supervision(self, masks: bool = False) -> "list[sv.DetectionDataset]":
        photos, coco, yolo = (str(self.folder / name) for name in ["photos", "coco.json", "yolo"])
        return [
            sv.DetectionDataset.from_coco(photos, coco, force_masks=masks),
            sv.DetectionDataset.from_yolo(f"{yolo}/images", f"{yolo}/labels", f"{yolo}/data.yaml", force_masks=masks),
        ]

    def masks(self) -> list[Any]:
        index = records(self.read("masks/masks.jsonl"))
        return [np.asarray(Image.open(self.folder / "masks" / entry["mask"])) == 255 for entry in index]

    def assert_truth(self, scene: str, labels: list[str], boxes: Any) -> None:
        case = golden(scene, "<OD>")
        self.assertEqual(labels, case["truth"]["labels"])
        error = np.reshape(boxes, (-1, 4)) - np.reshape(case["truth"]["bboxes"], (-1, 4))
        self.assertLessEqual(np.abs(error / ([case["width"], case["height"]] * 2)).max(initial=0), TOLERANCE)

    def test_boxes_are_the_drawn_truth(self) -> None:
        scenes = ["demo", "empty", "large", "native", "tall"]
        for scene in scenes:
            self.add(f"photos/{scene}.png", scene)
        self.florence2("--task", "detect", *OUTPUTS, "photos")
        coco = self.coco()
        self.assertEqual([image["file_name"] for image in coco.imgs.values()], [f"{scene}.png" for scene in scenes])
        for number, image in coco.imgs.items():
            found = coco.imgToAnns[number]
            boxes = [[x, y, x + width, y + height] for x, y, width, height in (each["bbox"] for each in found)]
            self.assert_truth(
                Path(image["file_name"]).stem, [coco.cats[each["category_id"]]["name"] for each in found], boxes
            )
        for dataset in self.supervision():
            self.assertEqual(len(dataset), len(scenes))
            for path, found in dataset.annotations.items():
                labels = [dataset.classes[number] for number in found.class_id] if len(found) else []
                self.assert_truth(Path(path).stem, labels, found.xyxy)

    def test_polygons_cover_the_drawn_pixels(self) -> None:
        pixels = np.asarray(Image.open(self.folder / self.add("photos/a.png")).convert("RGB")).astype(int)
        colours = [pixels[y, x] for x, y in [(130, 330), (323, 180), (528, 334)]]
        drawn = [np.abs(pixels - colour).max(axis=2) < 40 for colour in colours]
        # One instance for each shape, and then one instance of three rings.
        for task, text, expected in [("find", "outlines", drawn), ("segment", "every shape", [np.any(drawn, axis=0)])]:
            self.florence2("--task", task, "--text", text, *OUTPUTS, "photos")
            coco = self.coco()
            readings = [self.masks(), [coco.annToMask(each) == 1 for each in coco.anns.values()]]
            readings += [next(iter(dataset.annotations.values())).mask for dataset in self.supervision(masks=True)]
            for masks in readings:
                self.assertEqual(len(masks), len(expected))
                self.assertGreater(min(overlap(mask, expected[i]) for i, mask in enumerate(masks)), 0.95)
            self.assertEqual([category["name"] for category in coco.cats.values()], [text])
            for journal in ["coco.json.jsonl", "yolo/answers.jsonl", "masks/answers.jsonl"]:
                (self.folder / journal).unlink()

    def test_labels_and_names_stay_text(self) -> None:
        labels = [
            "猫",
            "قطة",
            "बिल्ली",
            "🐈",
            "no",
            "1e3",
            "null",
            "a: b # c",
            "../x",
            '"\\',
            "a\nb\x85\x7f\ufeff",
            "長" * 99,
        ]
        names = ["写真 #1.png", "sub/写真 #1.png", "sub_写真 #1.png"]
        shapes = {"bboxes": [[1, 2, 30, 40]] * len(labels), "labels": labels, "scores": [0.5] * len(labels)}
        lines = [{"image": self.add(f"photos/{name}"), "width": 640, "height": 480, "task": "<OD>"} for name in names]
        self.write("out.jsonl", "".join(json.dumps(line | shapes) + "\n" for line in lines).encode())
        self.florence2("--task", "detect", "--output", "out.jsonl", "--recursive", *OUTPUTS, "photos")
        self.assertEqual([category["name"] for category in self.coco().cats.values()], sorted(labels))
        self.assertEqual(list(yaml.safe_load(self.read("yolo/data.yaml"))["names"].values()), sorted(labels))
        for dataset in self.supervision():
            found = [[dataset.classes[number] for number in each.class_id] for each in dataset.annotations.values()]
            self.assertEqual(found, [labels] * len(names))
        self.assertEqual([mask.sum() for mask in self.masks()], [29 * 38] * len(labels) * len(names))
        written = {path.name for path in (self.folder / "masks/写真 #1").iterdir()}
        self.assertLessEqual({"0-猫.png", "1-قطة.png", "8-..%2Fx.png", f"11-{'長' * 40}.png"}, written)
