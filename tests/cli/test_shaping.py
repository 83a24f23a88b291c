"""Flags that shape an answer: trigger words, a forced start, sampling, and grounding a caption."""

import json

from harness import FIXTURES, CliTest, golden, records

SETTINGS = json.loads((FIXTURES / "settings.json").read_text(encoding="utf-8"))


class Shaping(CliTest):
    def test_a_sidecar_takes_trigger_words_and_an_extension(self) -> None:
        self.add("photos/a.png")
        flags = [
            "--sidecar",
            "--prefix",
            "ohwx 猫, ",
            "--suffix",
            " --ar 4:3",
            "--sidecar-extension",
            "caption",
            "photos",
        ]
        (line,) = self.json(*flags)
        self.assertEqual(self.read("photos/a.caption"), f"ohwx 猫, {golden('demo')['text']} --ar 4:3\n")
        self.assertEqual(line["text"], golden("demo")["text"])
        self.assertFalse((self.folder / "photos/a.txt").exists())
        self.assertRegex(self.florence2(*flags)[1], "^0 done, 0 failed, 1 done before")

    def test_a_sidecar_of_shapes_points_to_the_datasets(self) -> None:
        self.assertIn(
            "--coco, --yolo and --masks", self.florence2("--task", "detect", "--sidecar", self.add("a.png"))[1]
        )

    def test_a_forced_start_gives_transformers_answer(self) -> None:
        for case in SETTINGS["start_cases"][::2]:
            flags = ["--task", case["task"], "--starts-with", case["starts_with"], "--max-tokens", "40"]
            (line,) = self.json(*flags, str(FIXTURES / case["image"]))
            self.assertEqual((line["tokens"], line["starts_with"]), (case["tokens"], case["starts_with"]))

    def test_a_forced_start_spares_shapes_and_is_not_done_before(self) -> None:
        flags = ["--task", "caption", "--task", "detect", "--output", "out.jsonl", self.add("a.png")]
        self.florence2("--starts-with", "A green", *flags)
        self.florence2(*flags)
        forced, detected, free = (line["text"] for line in records(self.read("out.jsonl")))
        self.assertRegex(forced, "^A green ")
        self.assertEqual([detected, free], [golden("demo", "<OD>")["text"], golden("demo")["text"]])

    def test_a_repetition_penalty_gives_transformers_answer(self) -> None:
        case = next(case for case in SETTINGS["search_cases"] if case["settings"] == '"repetition_penalty": 30.0')
        flags = ["--task", case["task"], "--beams", str(case["beams"]), "--max-tokens", str(case["max_tokens"])]
        (line,) = self.json(*flags, "--repetition-penalty", "30", str(FIXTURES / case["image"]))
        self.assertEqual(line["tokens"], case["tokens"])

    def test_a_seed_repeats_a_sample(self) -> None:
        def sample(*flags: str) -> list[int]:
            return self.json("--temperature", "8", "--max-tokens", "16", *flags, self.add("a.png"))[-1]["tokens"]

        first = sample("--seed", "1")
        self.assertEqual(sample("--seed", "1", self.add("b.png", "tall")), first)
        self.assertNotEqual(sample("--seed", "2"), first)
        self.assertNotEqual(sample(), sample())
        for only_the_likeliest in [("--top-k", "1"), ("--top-p", "1e-6")]:
            self.assertEqual(sample(*only_the_likeliest), golden("demo")["tokens"])

    def test_ground_takes_the_caption_before_it(self) -> None:
        photos = self.add_photos(4)
        self.florence2("--output", "out.jsonl", photos[0][0])
        flags = ["--task", "caption", "--task", "ground", "--output", "out.jsonl", "photos"]
        self.florence2(*flags)
        lines = records(self.read("out.jsonl"))
        self.assert_captions(lines[::2], photos)
        for line, (image, caption) in zip(lines[1::2], photos):  # noqa: B905
            self.assertEqual((line["image"], line["input"], line["input_from"]), (image, caption, "<CAPTION>"))
            self.assertEqual(line["tokens"], self.json("--task", "ground", "--text", caption, image)[0]["tokens"])
        self.assertIn("4 done before", self.florence2(*flags)[1])

    def test_an_empty_caption_has_nothing_to_ground(self) -> None:
        lines = self.json("--task", "caption", "--task", "ground", "--max-tokens", "2", self.add("a.png"))
        self.assertEqual((lines[1]["input"], lines[1]["bboxes"]), ("", []))
