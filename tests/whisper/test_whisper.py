"""pumice-whisper against transformers, with OpenAI's weights and recorded speech."""

import json
import math
import os
import shutil
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

from recordings import RATE, SPEECH, clip, write_recording, write_wav
from short_window import write_short_window

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.path.abspath(os.environ.get("PUMICE_WHISPER", ROOT / "build/bin/pumice-whisper"))
TINY = ROOT / "build/published/whisper-tiny"
EXPECTED = json.loads((ROOT / "tests/data/whisper/expected.json").read_text(encoding="utf-8"))
SHORT = EXPECTED["greedy"]["answers"]["0880"]


def float_wav(samples):
    data = struct.pack(f"<{len(samples)}f", *samples)
    form = struct.pack("<IHHIIHH", 16, 3, 1, RATE, 4 * RATE, 4, 32)
    body = b"WAVEfmt " + form + b"data" + struct.pack("<I", len(data)) + data
    return b"RIFF" + struct.pack("<I", len(body)) + body


class WhisperTest(unittest.TestCase):
    def setUp(self):
        if not SPEECH.is_dir() or not TINY.is_dir():
            self.skipTest("Whisper's weights or the recorded speech are missing: run scripts/setup --tests")
        self.folder = Path(tempfile.mkdtemp(prefix="pumice-"))
        self.addCleanup(shutil.rmtree, self.folder)
        self.environment = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(self.folder / "hub")}

    def whisper(self, *arguments, status=0):
        """Returns standard output and error."""
        command = [BINARY, "--model", TINY, "--device", "cpu", "--precision", "f32", *arguments]
        result = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, encoding="utf-8", check=False
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stdout, result.stderr

    def check(self, run, *arguments):
        paths = [str(write_recording(name, self.folder)) for name in run["answers"]]
        settings = ["--language", run["language"], "--beams", str(run["beams"])]
        lines = self.whisper("--json", *settings, *arguments, *paths)[0].splitlines()
        expected = [{"audio": path, **run["answers"][Path(path).stem]} for path in paths]
        self.assertEqual([json.loads(line) for line in lines], expected)

    def check_on_vulkan(self, run, *arguments):
        self.environment.pop("GALLIVM_PERF", None)  # These shaders run long enough to be worth optimising.
        self.environment["XDG_CACHE_HOME"] = str(self.folder)
        self.check(run, "--device", "vulkan", *arguments)


class Tokens(WhisperTest):
    def test_greedy_at_any_rate_and_length(self):
        self.check(EXPECTED["greedy"])

    def test_beams(self):
        self.check(EXPECTED["beams"])

    def test_another_language(self):
        self.check(EXPECTED["french"])


class Vulkan(WhisperTest):
    def test_a_short_window(self):
        if "vulkan:0" not in self.whisper("--list-devices")[0]:
            self.skipTest("there is no Vulkan device")
        self.check_on_vulkan(EXPECTED["short_window"], "--model", write_short_window(TINY, self.folder / "short"))


class Published(WhisperTest):
    """For scripts/check-published: one downloads, and the other takes a software driver a minute."""

    def test_base_from_the_hub(self):
        self.environment = dict(os.environ)
        self.check(EXPECTED["base"], "--model", EXPECTED["base"]["model"])

    def test_a_whole_window_on_vulkan(self):
        self.check_on_vulkan({**EXPECTED["greedy"], "answers": {"0880": SHORT}})


class Inputs(WhisperTest):
    def test_a_bad_file_is_named_and_keeps_its_line(self):
        (self.folder / "notes.wav").write_text("Not a sound.\n" * 9)
        (self.folder / "nan.wav").write_bytes(float_wav([0, math.nan]))
        (self.folder / "nothing.wav").touch()
        speech = float_wav([sample / 32768 for sample in clip("0880")])
        (self.folder / "joined.wav").write_bytes(speech + speech[44:])
        write_wav(self.folder / "empty.wav", RATE, [])
        write_wav(self.folder / "slow.wav", 2, [0] * 1000)
        causes = {
            "missing.wav": "No such file",
            "notes.wav": "is not WAV",
            ".": "is a folder",
            "nothing.wav": "is empty",
            "empty.wav": "holds no sound",
            "nan.wav": "NaN",
            "slow.wav": "2 samples a second",
        }
        out, err = self.whisper(*causes, "joined.wav", status=1)
        self.assertEqual(out, "\n" * len(causes) + SHORT["text"] + "\n")
        for name, cause in causes.items():
            self.assertRegex(err, f"(?m)^{name}: .*{cause}")
        self.assertRegex(err, "joined.wav: .* ends the sound about 5[01]% into the file")
        line = json.loads(self.whisper("--json", "empty.wav", status=1)[0])
        self.assertEqual(line, {"audio": "empty.wav", "error": "holds no sound"})

    def test_an_unknown_language_of_a_model_in_the_hubs_cache(self):
        repository = self.folder / "hub/models--openai--whisper-tiny"
        for part in ("refs", "snapshots"):
            (repository / part).mkdir(parents=True)
        (repository / "refs/main").write_text("0" * 40)
        (repository / "snapshots" / ("0" * 40)).symlink_to(TINY)
        for language in ("xx", "translate"):
            err = self.whisper("--model", "openai/whisper-tiny", "--language", language, "a.wav", status=1)[1]
            self.assertIn(f"'{language}' is none of the model's language codes", err)

    def test_a_wrong_model_or_command_is_named(self):
        self.assertIn("at least one recording", self.whisper(status=2)[1])
        self.assertIn("no such folder", self.whisper("--model", "./absent", "a.wav", status=1)[1])
        self.assertIn('is not "whisper"', self.whisper("--model", ROOT / "assets/miniature", "a.wav", status=1)[1])
