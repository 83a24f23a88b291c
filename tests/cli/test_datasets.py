"""--coco, --yolo and --masks: resuming, shards and other people's files. test_dataset_readers.py checks the formats."""

import json
import shutil
import subprocess

from harness import CliTest, records

FLAGS = ["--task", "detect", "--coco", "out/coco.json", "--yolo", "out/yolo", "--masks", "out/masks"]
NO_MODEL = ["--model", "./absent"]


class Datasets(CliTest):
    def files(self) -> dict[str, bytes]:
        """All but the journals, whose order follows the runs."""
        paths = [path for path in (self.folder / "out").rglob("*") if path.is_file()]
        return {str(path): path.read_bytes() for path in paths if path.name not in ("answers.jsonl", "coco.json.jsonl")}

    def labels(self) -> dict[str, list[str]]:
        coco = json.loads(self.read("out/coco.json"))
        names = {category["id"]: category["name"] for category in coco["categories"]}
        return {
            image["file_name"]: [
                names[box["category_id"]] for box in coco["annotations"] if box["image_id"] == image["id"]
            ]
            for image in coco["images"]
        }

    def test_shards_and_resumed_runs_give_the_files_of_one_run(self) -> None:
        self.add_photos(4)
        flags = [*FLAGS, "--batch", "1", "photos"]
        self.florence2(*flags)
        whole = self.files()
        shutil.rmtree(self.folder / "out")
        shards = [self.start(*flags, "--shard", f"{i}/3", stderr=subprocess.DEVNULL) for i in range(2)]
        self.assertEqual([shard.wait() for shard in shards], [0, 0])
        self.assertEqual(list(self.labels()), ["000.png", "001.png", "003.png"])
        self.write("out/yolo/answers.jsonl", self.read("out/yolo/answers.jsonl").encode()[:-20])
        self.assertIn("1 done, 0 failed, 3 done before", self.florence2(*flags)[1])
        self.assertEqual(self.files(), whole)

    def test_an_earlier_output_becomes_a_dataset_without_the_model(self) -> None:
        self.florence2("--task", "detect", "--output", "boxes.jsonl", self.add("a.png"))
        self.florence2(*FLAGS, *NO_MODEL, "--output", "boxes.jsonl", "a.png")
        self.assertEqual(self.labels(), {"a.png": ["square", "triangle", "diamond"]})

    def test_an_image_that_is_replaced_or_removed_leaves_nothing_behind(self) -> None:
        self.florence2(*FLAGS, self.add("a.png"), self.add("b.png"))
        (self.folder / "b.png").unlink()
        self.assertIn("left out 2 image(s)", self.florence2(*FLAGS, self.add("a.png", "tall"))[1])
        self.assertEqual(self.labels(), {"a.png": ["diamond"]})
        for pattern, name in {"masks/*/*": "0-diamond.png", "yolo/labels/*": "a.txt", "yolo/images/*": "a.png"}.items():
            self.assertEqual([path.name for path in self.folder.glob("out/" + pattern)], [name])

    def test_a_namesake_from_another_working_folder_is_not_dropped_in_silence(self) -> None:
        flags = ["--task", "detect", "--coco", "../out/coco.json", "."]
        self.add("first/a.png", "empty")
        self.add("second/a.png", "tall")
        self.assertNotIn("left out", self.florence2(*flags, within="first")[1])
        self.assertIn("left out 1 image(s)", self.florence2(*flags, within="second")[1])

    def test_a_dataset_among_the_images_is_not_taken_for_images(self) -> None:
        self.add("a.png")
        self.florence2(*FLAGS, "--recursive", ".")
        self.assertRegex(self.florence2(*FLAGS, "--recursive", ".")[1], "^0 done, 0 failed, 1 done before")

    def test_what_someone_else_wrote_is_kept(self) -> None:
        image = self.add("a.png")
        for name in ["out/coco.json", "out/yolo/data.yaml"]:
            path = self.write(name, b"by hand")
            self.assert_fails(1, f"{name}: another program wrote it", *FLAGS, *NO_MODEL, image)
            self.assertEqual(path.read_bytes(), b"by hand")
            path.unlink()
        self.florence2(*FLAGS, image)
        self.write("out/yolo/labels/a.txt", b"corrected")
        self.florence2(*FLAGS, image)
        self.assert_fails(1, "a.txt: another program wrote or edited it", *FLAGS, self.add(image, "tall"))
        self.assertEqual(self.read("out/yolo/labels/a.txt"), "corrected")

    def test_classes_fix_the_names_and_their_order(self) -> None:
        self.write("classes.txt", "\ufeffcircle\r\n triangle \r\n\r\nsquare".encode())
        err = self.florence2(*FLAGS, "--classes", "classes.txt", self.add("a.png"))[1]
        self.assertIn("not among the classes: 1 'diamond'", err)
        self.assertEqual([line.split()[0] for line in self.read("out/yolo/labels/a.txt").splitlines()], ["2", "1"])
        self.assertEqual([mask["class"] for mask in records(self.read("out/masks/masks.jsonl"))], [2, 1])
        categories = json.loads(self.read("out/coco.json"))["categories"]
        self.assertEqual(
            [(each["id"], each["name"]) for each in categories], [(1, "circle"), (2, "triangle"), (3, "square")]
        )

    def test_a_wrong_list_of_classes_is_named(self) -> None:
        for status, message, name, data in [
            (1, "save it as UTF-8", "c.txt", "square".encode("utf-16")),
            (1, "names no class", "c.txt", b"\n"),
            (1, "one class name a line", "data.yaml", b"names:\n  0: square\n"),
            (2, "'square' is named twice", "c.txt", b"square\nsquare\n"),
        ]:
            self.write(name, data)
            self.assert_fails(status, message, *FLAGS, "--classes", name, "a.png")
