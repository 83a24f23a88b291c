"""Writes tests/released/stored with the released program: write_stored.py RELEASE/build/bin/pumice-florence2"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STORED = ROOT / "tests/released/stored"
# Two want the same picture, and the name of the last is not UTF-8.
IMAGES = {"photos/a.jpg": "native", "photos/a.png": "empty", "photos/b.\udce9": "empty"}
DAMAGED = "photos/damaged.png"
QUESTIONS = [
    ["--task", "caption", "--task", "detect", "--task", "ocr-regions"],
    ["--task", "segment", "--text", "every shape", "--task", "region-category", "--region", "10,20.5,90,100"],
    ["--prompt", "<COLOURS_IN_CHINESE>"],
    ["--score", "A red square.", "--score", "Nothing."],
]


def main() -> None:
    files = ["--output", "out.jsonl", "--draw", "photos/drawn", "--recursive", "photos"]
    commands = [question + files for question in QUESTIONS]
    program = [str(Path(sys.argv[1]).resolve()), "--model", str(ROOT / "assets/miniature")]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "photos").mkdir()
        (folder / DAMAGED).touch()
        for image, scene in IMAGES.items():
            shutil.copy(ROOT / f"tests/data/florence2/scenes/{scene}.png", folder / image)
        for command in commands:
            status = subprocess.run([*program, "--device", "cpu", "--beams", "1", *command], cwd=folder).returncode
            assert status == 1, "the damaged image fails"
        shutil.copytree(folder / "photos/drawn", STORED / "photos/drawn", dirs_exist_ok=True)
        shutil.copy(folder / "out.jsonl", STORED)
    job = {"images": IMAGES, "damaged": DAMAGED, "commands": commands}
    (STORED / "job.json").write_text(json.dumps(job) + "\n")


if __name__ == "__main__":
    main()
