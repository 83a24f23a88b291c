"""--requests: many regions, crops and prompts for an image, from a file or a pipe."""

import json
import random
import subprocess

from harness import FIXTURES, GOLDEN, CliTest, Record, golden, needs_readers, records

CASES = [
    case
    for case in GOLDEN["cases"]
    if (case["beams"], case["max_tokens"], case["no_repeat"]) == (1, 1024, 3)
    and case["image"] in ("scenes/demo.png", "scenes/tall.png")
]


def request_for(case: Record) -> Record:
    asked = {"task": case["task"]} if "task" in case else {"prompt": case["prompt"]}
    return {
        "image": str(FIXTURES / case["image"]),
        "text": case.get("input_text"),
        "region": case.get("region"),
    } | asked


def lines_of(requests: list[Record]) -> bytes:
    return "".join(json.dumps(request) + "\n" for request in requests).encode()


class Requests(CliTest):
    def answers(self, requests: list[Record], *flags: str, status: int = 0) -> list[Record]:
        self.write("requests.jsonl", lines_of(requests))
        return records(self.florence2("--requests", "requests.jsonl", *flags, status=status)[0])

    def serve(self, *flags: str) -> "subprocess.Popen[bytes]":
        streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        process = self.start("--requests", "-", *flags, **streams)
        self.addCleanup(process.__exit__, None, None, None)
        return process

    def ask(self, process: "subprocess.Popen[bytes]", **request: object) -> Record:
        process.stdin.write(lines_of([request]))
        process.stdin.flush()
        return json.loads(process.stdout.readline())

    def vision_runs(self) -> int:
        """Only the vision tower has convolutions."""
        return sum("conv" in event["name"] for event in json.loads(self.read("trace.json"))["traceEvents"])

    def test_every_task_gives_transformers_answer_in_the_order_of_the_lines(self) -> None:
        cases = random.Random(0).sample(CASES, len(CASES))
        self.assertEqual(len({case.get("task") for case in cases}), 16)
        lines = self.answers([request_for(case) for case in cases], "--batch", "4")
        self.assertEqual([line["line"] for line in lines], list(range(1, len(cases) + 1)))
        for key in ["tokens", "labels"]:
            self.assertEqual([line.get(key) for line in lines], [case.get(key) for case in cases])

    def test_the_vision_tower_runs_once_for_each_picture(self) -> None:
        images, flags = [self.add("a.png"), self.add("b.png", "tall")], ["--profile=trace.json", "--batch", "1"]
        self.florence2(*flags, "--max-tokens", "3", images[0])
        once = self.vision_runs()
        self.assertGreater(once, 0)
        requests = [{"image": image, "task": task} for task in ["ocr", "detect", "caption"] for image in images]
        self.answers(requests, *flags, "--max-tokens", "3")
        self.assertEqual(self.vision_runs(), 2 * once)
        process = self.serve(*flags, "--max-tokens", "3")
        for request in requests:
            self.ask(process, **request)
        process.communicate()
        self.assertEqual(self.vision_runs(), 2 * once)

    @needs_readers
    def test_a_crop_is_answered_alone_in_the_whole_images_pixels(self) -> None:
        from PIL import Image

        side, left, top = 192, 40, 24
        page = Image.new("RGB", (240, top + side))
        page.paste(Image.open(FIXTURES / "scenes/native.png"), (left, top))
        page.save(self.folder / "page.bmp")
        crop = [left, top, left + side, top + side]
        detected, named = golden("native", "<OD>"), golden("native", "<REGION_TO_CATEGORY>")
        offsets = [left, top, left, top]
        region = [number + offsets[i] for i, number in enumerate(named["region"])]
        lines = self.answers(
            [
                {"image": "page.bmp", "task": "detect", "crop": crop},
                {"image": "page.bmp", "task": "region-category", "crop": crop, "region": region},
            ]
        )
        self.assertEqual([line["tokens"] for line in lines], [detected["tokens"], named["tokens"]])
        self.assertEqual((lines[0]["width"], lines[0]["height"], lines[0]["crop"]), (240, top + side, crop))
        boxes = [[int(number) - offsets[i] for i, number in enumerate(box)] for box in lines[0]["bboxes"]]
        self.assertEqual(boxes, detected["bboxes"])

    def test_flags_fill_what_a_line_leaves_out(self) -> None:
        image, found = self.add("a.png"), golden("demo", "<OPEN_VOCABULARY_DETECTION>")
        requests = [{"image": image}, {"image": image, "task": "caption"}, {"image": image, "prompt": "<OD>"}]
        lines = self.answers(requests, "--task", "find", "--text", found["input_text"])
        cases = [found, golden("demo"), golden("demo", "<OD>")]
        self.assertEqual(*([(line["task"], line["tokens"]) for line in each] for each in [lines, cases]))

    def test_each_request_may_be_scored(self) -> None:
        case = GOLDEN["score_cases"][0]
        for line in self.answers([request_for(case)] * 2, "--score", case["candidates"][1]["text"]):
            expected = case["candidates"][1]["log_likelihood"]
            self.assertAlmostEqual(line["candidates"][0]["log_likelihood"], expected, delta=5e-3)

    def test_a_wrong_line_fails_alone(self) -> None:
        image = self.add("a.png")
        wrong = {
            'unknown key "box"': {"box": [1, 2, 3, 4]},
            "unknown task 'dance'": {"task": "dance"},
            "needs a text": {"task": "find"},
            "takes no separate region": {"region": [1, 2, 3, 4]},
            "must be four numbers": {"crop": "1,2,3,4"},
            "top left one first": {"crop": [100, 100, 20, 20]},
            "no pixel of the image": {"crop": [700, 0, 800, 100]},
            "outside the crop": {"task": "region-ocr", "crop": [50, 50, 90, 90], "region": [1, 2, 3, 4]},
            "tokens": {"prompt": "x " * 3000},
            "absent.png": {"image": "absent.png"},
            "must give a file's path": {"image": None},
        }
        requests = [{"image": image} | request for request in [*wrong.values(), {}]]
        *failures, last = self.answers(requests, status=1)
        for number, message in enumerate(wrong, 1):
            self.assertRegex(failures[number - 1]["error"], f"^line {number}: .*{message}")
        self.assertEqual(last["text"], golden("demo")["text"])

    def test_a_file_is_read_as_people_save_it(self) -> None:
        line = json.dumps({"image": self.add("é.png")}, ensure_ascii=False)
        self.write("saved", f"\ufeff{line}\r\n\r\n{line}".encode())
        self.assertEqual([line["line"] for line in self.json("--requests", "saved")], [1, 3])
        self.write("saved", line.encode("utf-16"))
        self.assert_fails(1, "save it as UTF-8", "--requests", "saved")
        self.write("saved", b"[" * (2 << 20))
        self.assert_fails(1, "line 1 is longer than the limit", "--requests", "saved")

    def test_standard_input_is_answered_line_by_line(self) -> None:
        process, image = self.serve(), self.add("a.png")
        self.assertIn("tokens", self.ask(process, image=image, prompt="x " * 3000)["error"])
        self.assertEqual(self.ask(process, image=image)["text"], golden("demo")["text"])
        self.assertIn("dance", self.ask(process, image=image, task="dance")["error"])
        self.add(image, "tall")
        self.assertEqual(self.ask(process, image=image)["text"], golden("tall")["text"])
        self.assertEqual((process.communicate()[0], process.returncode), (b"", 1))

    def test_requests_resume_and_shard_by_image(self) -> None:
        images = [self.add("a.png"), self.add("b.png", "tall")]
        requests = [{"image": image, "crop": crop} for crop in [None, [0, 0, 90, 90]] for image in images]
        flags = ["--output", "out.jsonl", "--max-tokens", "3"]
        self.answers(requests, *flags, "--shard", "1/2")
        self.assertEqual([line["line"] for line in records(self.read("out.jsonl"))], [2, 4])
        self.answers(requests, *flags)
        self.assertEqual([line["line"] for line in records(self.read("out.jsonl"))], [2, 4, 1, 3])
        self.assertIn("4 done before", self.florence2("--requests", "requests.jsonl", *flags)[1])
