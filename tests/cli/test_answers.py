import json
import os
import re
from typing import Any

from harness import FIXTURES, GOLDEN, ROOT, CliTest, Record, golden

SHAPES = ["bboxes", "quad_boxes", "polygons"]


def truncated(numbers: Any) -> Any:
    return [truncated(item) for item in numbers] if isinstance(numbers, list) else int(numbers)


def task_flags(case: Record) -> list[str]:
    flags = ["--task", case["task"]] if "task" in case else ["--prompt", case["prompt"]]
    if "input_text" in case:
        flags += ["--text", case["input_text"]]
    if "region" in case:
        flags += ["--region", ",".join(map(str, case["region"]))]
    return flags


class Answers(CliTest):
    def assert_matches(self, line: Record, case: Record) -> None:
        for key in ["width", "height", "tokens", "text", "truncated", "labels"]:
            self.assertEqual(line.get(key), case.get(key), key)
        self.assertEqual(line["task"], case.get("task", case["prompt"]))
        self.assertEqual(
            {key: truncated(line[key]) for key in SHAPES if key in line},
            {key: case[key] for key in SHAPES if key in case},
        )
        self.assertEqual(len(line.get("scores", [])), len(case.get("labels", [])))

    def check(self, case: Record, *flags: str) -> None:
        search = ["--beams", case["beams"], "--max-tokens", case["max_tokens"], "--no-repeat", case["no_repeat"]]
        (line,) = self.json(*task_flags(case), *map(str, search), *flags, str(FIXTURES / case["image"]))
        self.assert_matches(line, case)

    def test_every_task_gives_transformers_answer(self) -> None:
        cases = {case.get("task", case["prompt"]): case for case in GOLDEN["cases"][::-1] if case["beams"] == 3}
        self.assertEqual(len(cases), 17)
        for name, case in cases.items():
            with self.subTest(name):
                self.check(case)

    def test_search_size_and_adapter_flags_reach_the_model(self) -> None:
        self.check(golden("demo", "", prompt="<JSON>", no_repeat=0))
        self.check(golden("demo", "", prompt="<COLOURS_IN_CHINESE>", max_tokens=6))
        case = GOLDEN["size_cases"][0]
        self.check(case, "--size", "{}x{}".format(*case["input_size"]))
        adapted = json.loads((FIXTURES / "lora/head.json").read_text())["cases"]
        self.check(next(case for case in adapted if "bboxes" in case), "--lora", str(FIXTURES / "lora/head"))

    def test_lines_follow_the_order_of_images_and_tasks(self) -> None:
        lines = self.json("--task", "OD", "--task", "caption", self.add("b.png", "empty"), self.add("a.png"))
        self.assertEqual([line["image"] for line in lines], ["b.png", "b.png", "a.png", "a.png"])
        cases = [golden(scene, task) for scene in ["empty", "demo"] for task in ["<OD>", "<CAPTION>"]]
        for i, case in enumerate(cases):
            self.assert_matches(lines[i], case)

    def test_scores_match_transformers(self) -> None:
        case = GOLDEN["score_cases"][0]
        flags = [word for candidate in case["candidates"] for word in ["--score", candidate["text"]]]
        (line,) = self.json(*task_flags(case), *flags, str(FIXTURES / case["image"]))
        self.assertEqual(len(line["candidates"]), len(case["candidates"]))
        for i, expected in enumerate(case["candidates"]):
            self.assertEqual(line["candidates"][i]["tokens"], expected["tokens"])
            self.assertAlmostEqual(line["candidates"][i]["log_likelihood"], expected["log_likelihood"], delta=5e-3)

    def test_readable_text_has_the_caption_and_the_boxes(self) -> None:
        out, err = self.florence2("--task", "caption", "--task", "detect", self.add("a.png"))
        self.assertIn(f"a.png\n  caption: {golden('demo')['text']}\n  detect:\n    square  [45, ", out)
        self.assertRegex(err, r"^device: cpu [^\n]*\n$")

    def test_sizes_are_those_of_the_upright_image(self) -> None:
        (line,) = self.json("--max-tokens", "2", str(ROOT / "tests/data/image/images/turned_6.jpg"))
        self.assertEqual((line["width"], line["height"]), (19, 22))

    def test_file_names_stay_text(self) -> None:
        hostile = '写真 "\\\n\x1b[31m\x7f\x9b\u2028\u202e.png'
        names = [self.add(hostile), self.add(os.fsdecode(b"caf\xe9.png")), "absent\x1b.png"]
        lines = self.json(*names, status=1)
        self.assertEqual([line["image"] for line in lines], [hostile, "caf\ufffd.png", names[2]])
        self.assertEqual(bytes.fromhex(lines[1]["image_hex"]), b"caf\xe9.png")
        for flags in [[], ["--json"]]:
            printed = "".join(self.florence2(*flags, *names, status=1))
            self.assertIsNone(re.search("[\0-\t\v-\x1f\x7f-\x9f\u2028\u202e]", printed))
            self.assertIn("写真", printed)
