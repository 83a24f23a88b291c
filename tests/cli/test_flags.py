import json
import shutil

from harness import MINIATURE, CliTest, golden


class Flags(CliTest):
    def test_help_and_device_list_need_no_image(self) -> None:
        self.assertIn("Examples:", self.florence2("--help")[0])
        self.assertRegex(self.florence2("--list-devices")[0], r"(?m)^cpu ")

    def test_a_wrong_command_line_exits_2(self) -> None:
        self.assert_fails(2, "at least one image")
        self.assert_fails(2, "--beams", "a.png", "--beams")
        for message, flags in {
            "unknown flag '--colour'": "--colour",
            "unknown task 'dance'": "--task dance",
            "'segment' needs --text": "--task segment",
            "'region-ocr' needs --region": "--task region-ocr",
            "--text is for": "--text cat",
            "--region is for": "--region 1,2,3,4",
            "X1,Y1,X2,Y2": "--task region-ocr --region 1,2,3",
            "'1,2,3,nan'": "--task region-ocr --region 1,2,3,nan",
            "counts from 0": "--shard 2/2",
            "WxH": "--size 64",
            "--beams '0'": "--beams 0",
            "at most 64": "--beams 65",
            "--batch '2x'": "--batch 2x",
            "--max-tokens '-1'": "--max-tokens -1",
            "--device 'gpu'": "--device gpu",
            "auto, f32, f16, int8": "--precision f8",
            "--overwrite is for": "--overwrite",
            "are for --sidecar": "--prefix ohwx",
            "could replace images": "--sidecar --sidecar-extension PNG",
            "the end of a file's name": "--sidecar --sidecar-extension a/b",
            "'ground' needs --text": "--task ground --task caption",
            "--temperature '0'": "--temperature 0",
            "--top-p '1.5'": "--top-p 1.5",
            "--seed '-1'": "--seed -1",
            "with one beam": "--top-k 5 --beams 3",
            "--score generates nothing": "--score cat --starts-with A",
            "the lines name the images": "--requests r.jsonl",
            "need a task that gives boxes": "--coco out.json",
            "a name of their own": "--task detect --coco out.json --output out.json",
            "a folder of their own": "--task detect --yolo out --masks out",
            "--background 'mauve'": "--background mauve",
            "--background '255'": "--background 255",
            "R,G,B from 0 to 255": "--background 1,2,256",
        }.items():
            with self.subTest(flags):
                self.assert_fails(2, message, *flags.split(), "a.png")

    def test_the_last_of_a_repeated_flag_wins(self) -> None:
        (line,) = self.json("--max-tokens", "9", "--max-tokens=2", self.add("a.png"))
        self.assertEqual((line["tokens"], line["truncated"]), ([2, 0, 2], True))

    def test_a_dropped_text_or_region_is_said(self) -> None:
        image = self.add("a.png")
        for task, flag, first, last in [
            ("find", "--text", "cat", "dog"),
            ("region-ocr", "--region", "1,2,3,4", "5,6,7,8"),
        ]:
            out, err = self.florence2("--json", "--task", task, flag, first, f"{flag}={last}", image)
            self.assertEqual(json.loads(out)["input"], last)
            self.assertIn(f"{flag} was given 2 times, and only the last is used: '{last}'", err)
        self.assertNotIn("given", self.florence2("--task", "find", "--text", "dog", "--text", "dog", image)[1])

    def test_arguments_may_look_like_flags_or_lists(self) -> None:
        names = [self.add("[a,b]"), self.add("--json"), self.add("++")]
        self.assertEqual(
            [line["image"] for line in self.json(names[0], names[2], "--", names[1])], ["[a,b]", "++", "--json"]
        )
        (line,) = self.json("--score", "[x,y]", "--score=", "--score", "", "--score", "--json", names[0])
        self.assertEqual([candidate["text"] for candidate in line["candidates"]], ["[x,y]", "", "", "--json"])

    def test_a_failure_of_the_model_exits_1(self) -> None:
        image = self.add("a.png")
        self.assert_fails(1, "./absent: no such folder", "--model", "./absent", image)
        self.assert_fails(1, "cannot reach the hub", "--model", "owner/model", image)
        self.assert_fails(1, "no nv tier", "--tier", "nv", image)
        self.assert_fails(1, "tokens", "--prompt", "x " * 3000, image)
        shutil.copytree(MINIATURE, self.folder / "cut")
        self.write("cut/model.safetensors", (MINIATURE / "model.safetensors").read_bytes()[:100000])
        self.assert_fails(1, "truncated", "--model", "cut", image)

    def test_a_hub_name_is_found_in_the_cache(self) -> None:
        self.write(".hub/hub/models--owner--model/refs/v1", b"a" * 40)
        shutil.copytree(MINIATURE, self.folder / ".hub/hub/models--owner--model/snapshots" / ("a" * 40))
        (line,) = self.json("--model", "owner/model@v1", self.add("a.png"))
        self.assertEqual(line["text"], golden("demo")["text"])

    def test_profile_does_not_take_the_next_word(self) -> None:
        image = self.add("a.png")
        self.assertIn("matmul", self.florence2("--profile", image)[1])
        self.florence2("--profile=trace.json", image)
        self.assertTrue(json.loads(self.read("trace.json")))
