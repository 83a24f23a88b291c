import shutil

from harness import MINIATURE, CliTest, golden

SNAPSHOT = ".hub/hub/models--owner--model/snapshots/" + "a" * 40


class Checkpoints(CliTest):
    def test_a_tag_in_a_prompt_is_read_as_its_task(self) -> None:
        image, expected = self.add("a.png"), golden("demo", "<OD>")
        (line,) = self.json("--prompt", "<OD>", image)
        for key in ("task", "tokens", "labels"):
            self.assertEqual(line[key], expected[key])
        (line,) = self.json("--prompt", "<OD>", "--task", "caption", image)
        self.assertEqual(line["tokens"], expected["tokens"])
        self.assertNotIn("bboxes", line)

        expected = golden("demo", "<CAPTION_TO_PHRASE_GROUNDING>")
        (line,) = self.json("--prompt", expected["task"] + expected["input_text"], image)
        self.assertEqual((line["tokens"], line["labels"]), (expected["tokens"], expected["labels"]))

    def test_a_subfolder_takes_its_tokenizer_from_elsewhere(self) -> None:
        self.write(".hub/hub/models--owner--model/refs/main", b"a" * 40)
        shutil.copytree(MINIATURE, self.folder / SNAPSHOT / "tuned")
        (self.folder / SNAPSHOT / "tuned/tokenizer.json").rename(self.folder / SNAPSHOT / "tokenizer.json")
        flags = ("--model", "owner/model/tuned", self.add("a.png"))
        self.assert_fails(1, "--tokenizer", *flags)
        for tokenizer in ("owner/model", str(MINIATURE)):
            (line,) = self.json("--tokenizer", tokenizer, *flags)
            self.assertEqual(line["text"], golden("demo")["text"])
        self.assert_fails(1, "./absent: no such folder", "--tokenizer", "./absent", *flags)
        self.write("runs/first/config.json", b"{}")
        self.assert_fails(1, "runs/first/other: no such folder", "--model", "runs/first/other", "a.png")

    def test_a_setting_that_is_not_applied_is_named(self) -> None:
        shutil.copytree(MINIATURE, self.folder / "model")
        self.write("model/generation_config.json", b'{"diversity_penalty": 0.5}')
        _, errors = self.florence2("--model", "model", self.add("a.png"))
        self.assertIn("model/generation_config.json: diversity_penalty is not applied", errors)
