"""What the released pumice-florence2 stored: JSON Lines 1, and the `Pumice source` chunk 1."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

from harness import FIXTURES, CliTest, records

STORED = Path(__file__).parent / "stored"
JOB = json.loads((STORED / "job.json").read_text(encoding="utf-8"))


class Stored(CliTest):
    def setUp(self) -> None:
        super().setUp()
        shutil.copytree(STORED, self.folder, dirs_exist_ok=True)
        for name, scene in JOB["images"].items():
            self.add(name, scene)
        self.write(JOB["damaged"], b"")

    def run_job(self) -> list[str]:
        """Each command's standard error. The damaged image fails them all."""
        return [self.florence2(*command, status=1)[1] for command in JOB["commands"]]

    def assert_holds(self, new: Any, old: Any) -> None:
        """A later release may add keys."""
        if isinstance(old, dict):
            for key, value in old.items():
                self.assert_holds(new[key], value)
        elif isinstance(old, list):
            self.assertEqual(len(new), len(old))
            for i, value in enumerate(old):
                self.assert_holds(new[i], value)
        elif isinstance(old, float):
            self.assertAlmostEqual(new, old, delta=5e-3)
        else:
            self.assertEqual(new, old)

    def test_its_lines_count_as_done_and_stay_as_they_are(self) -> None:
        for err in self.run_job():
            self.assertIn(f"0 done, 1 failed, {len(JOB['images'])} done before", err)
        self.assertEqual(self.read("out.jsonl"), (STORED / "out.jsonl").read_text(encoding="utf-8"))

    def test_its_job_is_resumed_with_lines_of_the_same_form(self) -> None:
        whole = self.read("out.jsonl")
        kept = whole[: whole.index("\n") + 1]
        self.write("out.jsonl", whole[: len(kept) + 30].encode())
        self.run_job()
        self.assertTrue(self.read("out.jsonl").startswith(kept))
        self.assert_holds(records(self.read("out.jsonl")), records(whole))

    def test_its_pictures_are_known_by_their_image(self) -> None:
        drawn = self.folder / "photos/drawn"
        before = {name: (drawn / name).read_bytes() for name in os.listdir(drawn)}
        self.assertEqual(sorted(before), ["a-2.png", "a.png", "b.png"])
        self.write("photos/a.png", (FIXTURES / "scenes/crowded.png").read_bytes())
        self.florence2("--draw", "photos/drawn", "photos/a.png", self.add("other/b.png", "empty"))
        after = {name: (drawn / name).read_bytes() for name in os.listdir(drawn)}
        self.assertEqual(sorted(name for name in after if after[name] != before.get(name)), ["a-2.png", "b-2.png"])
