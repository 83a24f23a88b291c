"""What the tests of the installed package share. Expected answers are transformers' and PyTorch's."""

import json
import os
import sys
from pathlib import Path
from typing import Any

os.environ["HF_HUB_OFFLINE"] = "1"

ROOT = Path(__file__).resolve().parents[2]
MINIATURE = ROOT / "assets/miniature"
DATA = ROOT / "tests/data"
GOLDEN = json.loads((DATA / "florence2/golden.json").read_text(encoding="utf-8"))
# The one that the package installs, unless the tests run on a build folder.
PROGRAM = os.environ.get("PUMICE_FLORENCE2", Path(sys.executable).with_name("pumice-florence2"))


def scene(name: str) -> Path:
    return DATA / f"florence2/scenes/{name}.png"


def golden(name: str, task: str = "<CAPTION>", beams: int = 3) -> dict[str, Any]:
    wanted = {"image": f"scenes/{name}.png", "task": task, "beams": beams}
    return next(case for case in GOLDEN["cases"] if all(case.get(key) == value for key, value in wanted.items()))
