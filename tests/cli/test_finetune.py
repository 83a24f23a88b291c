"""pumice-finetune. PUMICE_FINETUNE_FLAGS, such as "--device vulkan --precision f16", moves the training."""

import json
import os
import struct
import subprocess
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import renamed_shapes as shapes
from harness import FIXTURES, MINIATURE, CliTest, Record, program, records

DEVICE = ["--device", "cpu", "--threads", "2", *os.environ.get("PUMICE_FINETUNE_FLAGS", "").split()]
FINETUNE = [program("finetune"), "--model", str(MINIATURE), *DEVICE, "--data", "data"]
PEFT = FIXTURES / "finetune"
SHORT = ["--targets", "q_proj", "--epochs", "1", "--learning-rate", "1e-2"]


def tensor_types(path: Path) -> dict[str, Any]:
    data = path.read_bytes()
    header = json.loads(data[8 : 8 + struct.unpack("<Q", data[:8])[0]])
    return {name: (entry.get("dtype"), entry.get("shape")) for name, entry in header.items()}


def recipe_flags(name: str) -> list[str]:
    settings = shapes.RECIPES[name] | {"epochs": shapes.RECIPE_EPOCHS, "learning-rate": shapes.RECIPE_RATE}
    return [word for flag, value in settings.items() for word in (f"--{flag}", str(value))] + ["--rslora"] * (
        name == "all"
    )


class FinetuneTest(CliTest):
    def finetune(self, *arguments: str, output: str = "out", status: int = 0) -> tuple[list[Record], str]:
        command = [*FINETUNE, "--json", "--output", output, *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr.decode())
        return records(done.stdout.decode()), done.stderr.decode()

    def adapter(self, output: str = "out") -> bytes:
        return (self.folder / output / "adapter_model.safetensors").read_bytes()

    def assert_faults(self, *faults: tuple[str, str]) -> None:
        """Each is where the fault is, and a part of its message. There are no others, and nothing is written."""
        lines = self.finetune(status=1)[1].splitlines()[2:]
        for where, message in faults:
            self.assertTrue(any(line.startswith(where + ": ") and message in line for line in lines), (message, lines))
        self.assertEqual(len(lines), len(faults), lines)
        self.assertFalse((self.folder / "out").exists())


class AgainstPeft(FinetuneTest):
    def assert_losses(self, name: str, tolerance: float, *arguments: str) -> None:
        shapes.write_mixed(self.folder / "data")
        expected = json.loads((PEFT / "losses.json").read_text(encoding="utf-8"))[name]
        steps = self.finetune(*recipe_flags(name), *arguments)[0]
        self.assertEqual([(step["step"], step["epoch"]) for step in steps], [(i + 1, i // 4 + 1) for i in range(20)])
        for key, losses in expected.items():
            ours = [step[key] for step in steps if key in step]
            self.assertEqual(len(ours), len(losses))
            self.assertLess(max(abs(ours[i] - loss) for i, loss in enumerate(losses)), tolerance, (ours, losses))

    def test_text_layers_give_its_losses(self) -> None:
        self.assert_losses("text", 1e-3)

    def test_all_layers_give_its_losses(self) -> None:
        self.assert_losses("all", 1e-3)

    def test_f16_stays_near_its_losses(self) -> None:
        self.assert_losses("text", 3e-2, "--precision", "f16")

    def test_a_learnt_adapter_gives_its_tokens(self) -> None:
        expected = json.loads((PEFT / "tokens.json").read_text(encoding="utf-8"))["cases"]
        shapes.write_images(self.folder / "new", shapes.scenes(shapes.PEFT_SCENES, "new"))
        images = [f"new/{case['image']}" for case in expected]
        lines = self.json("--lora", str(PEFT / "adapter"), "--task", "detect", "--no-repeat", "0", *images)
        self.assertEqual([line["tokens"] for line in lines], [case["tokens"] for case in expected])


class Learning(FinetuneTest):
    def test_the_miniature_learns_new_names(self) -> None:
        shapes.write_coco(self.folder / "data/train", shapes.scenes(shapes.LEARNING_SCENES, "train"))
        self.finetune(*shapes.LEARNING)
        new = shapes.scenes(100, "new")
        shapes.write_images(self.folder / "new", new)
        right = 0
        lines = self.json("--lora", "out", "--task", "detect", "--no-repeat", "0", *DEVICE, "new")
        for index, line in enumerate(lines):
            truth = new[index].shapes
            if line["labels"] == [shapes.NAMES[shape.kind] for shape in truth]:
                errors = [
                    line["bboxes"][i][j] - shapes.corners(shape)[j] for i, shape in enumerate(truth) for j in range(4)
                ]
                right += max(map(abs, errors)) < 0.02 * shapes.SIDE
        print(f"{right} of {len(new)} new scenes are right")
        self.assertGreaterEqual(right, 85)

        # It has the form of the adapter that PEFT loaded.
        name = "adapter_model.safetensors"
        self.assertEqual(tensor_types(self.folder / "out" / name), tensor_types(PEFT / "adapter" / name))
        loaded = json.loads((PEFT / "adapter/adapter_config.json").read_text(encoding="utf-8"))
        self.assertEqual(
            json.loads(self.read("out/adapter_config.json")), loaded | {"base_model_name_or_path": str(MINIATURE)}
        )


class Resuming(FinetuneTest):
    def test_a_killed_run_ends_with_the_same_bits(self) -> None:
        shapes.write_mixed(self.folder / "data")
        flags = ["--batch", "2", "--accumulate", "2", "--epochs", "4", "--learning-rate", "1e-3"]
        whole = self.finetune(*flags, output="whole")[0]
        command = [*FINETUNE, "--json", "--output", "out", *flags]
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            assert process.stdout
            while json.loads(process.stdout.readline())["step"] < 5:
                pass
            process.kill()
        rest, messages = self.finetune(*flags)
        self.assertIn(f"{16 - len(rest)} of 16 steps were done before", messages)
        self.assertEqual(rest, whole[16 - len(rest) :])
        self.assertEqual(self.adapter(), self.adapter("whole"))
        self.assertEqual(self.read("out/loss.svg"), self.read("whole/loss.svg"))
        plot = ElementTree.fromstring(self.read("out/loss.svg"))
        self.assertEqual([len(line.attrib["points"].split()) for line in plot.findall("{*}polyline")], [16])
        self.assertEqual(len(plot.findall("{*}circle")), 4)

    def test_another_run_is_never_overwritten(self) -> None:
        shapes.write_coco(self.folder / "data", shapes.scenes(2, "train"))
        self.finetune(*SHORT)
        adapter = self.adapter()
        self.assertIn("--rank 8, not 4", self.finetune(*SHORT, "--rank", "4", status=1)[1])
        self.write("data/000.png", shapes.png(shapes.scenes(1, "other")[0]))
        self.assertIn("other contents in --data", self.finetune(*SHORT, status=1)[1])
        (self.folder / "out/training.state").unlink()
        self.assertIn("no run to go on with", self.finetune(*SHORT, status=1)[1])
        self.assertEqual(self.adapter(), adapter)


class Datasets(FinetuneTest):
    def assert_trains_as_json_lines(self, prompt: str, answers: list[str]) -> None:
        self.finetune(*SHORT, output="given")
        lines = [{"image": f"{i:03}.png", "prefix": prompt, "suffix": text} for i, text in enumerate(answers)]
        shapes.write_json_lines(self.folder / "data", lines)
        self.assertIn(f"{len(answers)} examples from annotations.jsonl", self.finetune(*SHORT)[1])
        self.assertEqual(self.adapter("given"), self.adapter())

    def test_coco_boxes_become_locations(self) -> None:
        drawn = shapes.scenes(3, "train")
        shapes.write_coco(self.folder / "data", drawn)
        file = json.loads(self.read("data/_annotations.coco.json"))
        file["annotations"] = [box for box in file["annotations"] if box["image_id"] != 2] + [
            {"image_id": 0, "category_id": 1, "bbox": [-3, 96.1, 195, 95.9]},
            {"image_id": 1, "category_id": 1, "bbox": [5, 5, 50, 50], "iscrowd": 1},
        ]
        self.write("data/_annotations.coco.json", json.dumps(file).encode("utf-8-sig"))
        edge = "tent<loc_0><loc_500><loc_999><loc_999>"
        self.assert_trains_as_json_lines("<OD>", [shapes.detections(drawn[0]) + edge, shapes.detections(drawn[1]), ""])

    def test_captions_are_read_as_windows_saves_them(self) -> None:
        shapes.write_images(self.folder / "data", shapes.scenes(2, "train"))
        self.write("data/000.txt", "Caf\u00e9.\r\nTwo lines.\r\n".encode("utf-8-sig"))
        self.write("data/001.txt", b"One tile.")
        self.assert_trains_as_json_lines("<CAPTION>", ["Caf\u00e9.\nTwo lines.", "One tile."])

    def test_each_bad_line_is_named(self) -> None:
        good = {"image": "a.png", "prefix": "<OD>", "suffix": "tile<loc_1><loc_2><loc_3><loc_4>"}
        bad: list[tuple[Record, str]] = [
            ({"image": "absent.png"}, "absent.png"),
            ({"image": "cut.png"}, "cut.png"),
            ({"suffix": None}, '"suffix" is missing'),
            ({"prefix": 3}, '"prefix" must be a string'),
            ({"prefix": "<OD>cats"}, "takes no text"),
            ({"suffix": "tile<loc_1><loc_2><loc_3><loc_1000>"}, "<loc_1000>"),
            ({"suffix": "tile<loc_1><loc_2><loc_3>"}, "3 locations"),
            ({"suffix": "tile</s>"}, "</s>"),
            ({"suffix": "<loc_1>" * 1024}, "1026 tokens"),
        ]
        self.add("data/train/a.png")
        self.write("data/train/cut.png", (FIXTURES / "scenes/demo.png").read_bytes()[:999])
        lines = [json.dumps(good), "", "{", *(json.dumps(good | change) for change, _ in bad)]
        self.write("data/train/annotations.jsonl", "\r\n".join(lines).encode())
        for name in "abc":
            self.add(f"data/valid/{name}.png")
        self.write("data/valid/b.txt", b" \n")
        self.write("data/valid/c.txt", "A tile.".encode("utf-16"))
        self.assert_faults(
            ("data/train/annotations.jsonl:3", "not valid JSON"),
            *((f"data/train/annotations.jsonl:{4 + i}", message) for i, (_, message) in enumerate(bad)),
            ("data/valid/a.txt", "is missing"),
            ("data/valid/b.txt", "is empty"),
            ("data/valid/c.txt", "UTF-8"),
        )

    def test_each_bad_coco_record_is_named(self) -> None:
        shapes.write_coco(self.folder / "data", shapes.scenes(2, "train"))
        file = json.loads(self.read("data/_annotations.coco.json"))
        file["images"][1]["width"] = 640
        bad: list[tuple[Record, str]] = [
            ({"image_id": 9}, '"image_id" is 9'),
            ({"category_id": 3}, '"category_id" is 3'),
            ({"bbox": [1, 2, 3]}, "four numbers"),
            ({"bbox": [9, 9, -3, 4]}, "negative"),
            ({"bbox": [200, 9, 3, 4]}, "outside the image"),
            ({"bbox": [0.1, 0.2, 0.3, 0.4]}, "not fractions"),
        ]
        file["annotations"] = [file["annotations"][0] | change for change, _ in bad]
        self.write("data/_annotations.coco.json", json.dumps(file).encode())
        self.assert_faults(
            ("data/_annotations.coco.json: images[1]", "says 640x192"),
            *((f"data/_annotations.coco.json: annotations[{i}]", message) for i, (_, message) in enumerate(bad)),
        )

    def test_wrong_flags_and_empty_folders(self) -> None:
        self.assertIn("data: no such folder", self.finetune(status=1)[1])
        (self.folder / "data").mkdir()
        self.assertIn("data: has no examples", self.finetune(status=1)[1])
        self.assertIn("no linear layer is named 'proj_q'", self.finetune("--targets", "fc1,proj_q", status=2)[1])
        self.assertIn("--learning-rate", self.finetune("--learning-rate", "nan", status=2)[1])
        self.assertIn("int8", self.finetune("--precision", "int8", status=2)[1])
