import json
import shutil
import signal
import tempfile
import unittest
import warnings
from pathlib import Path
from typing import Any

from fixtures import MINIATURE, scene

import pumice
from pumice.florence2 import FinetuneStep, Model, finetune

ANSWER = "A yellow triangle."


class Finetuning(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(warnings.catch_warnings(action="ignore", category=pumice.Notice))
        (self.folder / "data").mkdir()
        shutil.copy(scene("demo"), self.folder / "data/a.png")
        (self.folder / "data/a.txt").write_text(ANSWER)

    def train(self, output: str, **more: Any) -> list[FinetuneStep]:
        settings = {"device": "cpu", "rank": 2, "alpha": 4, "batch": 1, "epochs": 4, "learning_rate": 3e-3} | more
        return finetune(MINIATURE, self.folder / "data", self.folder / output, **settings)

    def loss(self, lora: Path | None) -> float:
        (scored,) = Model(MINIATURE, "cpu", lora=lora).score(scene("demo"), [ANSWER])
        return -scored.log_likelihood / len(scored.tokens)

    def test_an_adapter_learns_and_ctrl_c_loses_nothing(self) -> None:
        steps = self.train("whole")
        self.assertEqual([(step.step, step.steps, step.epoch) for step in steps], [(i, 4, i) for i in (1, 2, 3, 4)])
        self.assertAlmostEqual(steps[0].loss, self.loss(None), delta=1e-3)
        self.assertLess(self.loss(self.folder / "whole"), 0.8 * steps[0].loss)
        config = json.loads((self.folder / "whole/adapter_config.json").read_text())
        self.assertEqual((config["r"], config["lora_alpha"]), (2, 4))

        # A background job starts with the signal ignored.
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        with self.assertRaises(KeyboardInterrupt):
            self.train("halves", on_step=lambda step: step.step == 2 and signal.raise_signal(signal.SIGINT))
        later: list[FinetuneStep] = []
        self.assertEqual(self.train("halves", on_step=later.append), steps)
        self.assertEqual(later, steps[2:])

    def test_errors_name_the_cause(self) -> None:
        self.assertRaisesRegex(pumice.InvalidArgumentError, "seed cannot be -1", self.train, "out", seed=-1)
        (self.folder / "data/a.png").write_bytes(b"junk")
        self.assertRaisesRegex(pumice.Error, r"a\.png", self.train, "out")
