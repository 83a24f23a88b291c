"""Runs pumice-florence2, which PUMICE_FLORENCE2 names, on the miniature in a scratch folder."""

import json
import math
import os
import shutil
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.path.abspath(os.environ.get("PUMICE_FLORENCE2", ROOT / "build/bin/pumice-florence2"))
MINIATURE = ROOT / "assets/miniature"
FIXTURES = ROOT / "tests/data/florence2"
MISLEADING = ROOT / "tests/data/image/misleading"
ONNX_MODEL = ROOT / "tests/data/onnx/volume_opset17/model.onnx"
GOLDEN = json.loads((FIXTURES / "golden.json").read_text(encoding="utf-8"))
COMMAND = [BINARY, "--model", str(MINIATURE), "--device", "cpu", "--threads", "2", "--beams", "1"]
SCENES = ["native", "crowded", "empty", "tall"]

Record = dict[str, Any]

READERS = ROOT / ".venv/dataset-readers"
sys.path.insert(0, str(READERS))
needs_readers = unittest.skipUnless(READERS.is_dir(), "scripts/setup --tests installs pycocotools and supervision")


def golden(scene: str, task: str = "<CAPTION>", **settings: Any) -> Record:
    """transformers' answer, greedy unless `settings` say otherwise."""
    wanted = {"image": f"scenes/{scene}.png", "task": task or None, "beams": 1, **settings}
    return next(case for case in GOLDEN["cases"] if all(case.get(key) == value for key, value in wanted.items()))


def records(text: str) -> list[Record]:
    return [json.loads(line) for line in text.splitlines()]


def program(name: str) -> str:
    """The programs share a folder."""
    return str(Path(BINARY).with_name(f"pumice-{name}"))


def npy(*shape: int) -> bytes:
    """An f32 array that counts up."""
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}\n".encode()
    count = math.prod(shape)
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + struct.pack(f"<{count}f", *range(count))


def bitmap(width: int, height: int, pixels: bytes) -> bytes:
    """A 24-bit BMP file, whose width is a multiple of 4."""
    return b"BM" + struct.pack("<IIII4H", 26 + len(pixels), 0, 26, 12, width, height, 1, 24) + pixels


class CliTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="pumice-"))
        self.addCleanup(shutil.rmtree, self.folder)
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("HF_", "HUGGING"))
        }
        self.environment |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(self.folder / ".hub")}

    def write(self, name: str, data: bytes) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        return path

    def read(self, name: str) -> str:
        return (self.folder / name).read_text(encoding="utf-8")

    def add(self, name: str, scene: str = "demo") -> str:
        self.write(name, (FIXTURES / f"scenes/{scene}.png").read_bytes())
        return name

    def add_photos(self, count: int) -> list[tuple[str, str]]:
        """Fills photos/, and returns each path with its caption."""
        scenes = [SCENES[i % len(SCENES)] for i in range(count)]
        return [(self.add(f"photos/{i:03}.png", scene), golden(scene)["text"]) for i, scene in enumerate(scenes)]

    def start(self, *arguments: str, within: str = "", **streams: Any) -> "subprocess.Popen[bytes]":
        return subprocess.Popen([*COMMAND, *arguments], cwd=self.folder / within, env=self.environment, **streams)

    def florence2(self, *arguments: str, status: int = 0, within: str = "") -> tuple[str, str]:
        """Returns standard output and error, which must be UTF-8."""
        process = self.start(*arguments, within=within, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, err = (stream.decode("utf-8") for stream in process.communicate())
        self.assertEqual(process.returncode, status, err)
        return out, err

    def json(self, *arguments: str, status: int = 0) -> list[Record]:
        return records(self.florence2("--json", *arguments, status=status)[0])

    def assert_fails(self, status: int, message: str, *arguments: str) -> None:
        self.assertIn(message, self.florence2(*arguments, status=status)[1])

    def assert_captions(self, lines: list[Record], expected: list[tuple[str, str]]) -> None:
        self.assertEqual([(line["image"], line["text"]) for line in lines], expected)
