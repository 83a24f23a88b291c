#!/usr/bin/env python3
"""Writes tests/data/florence2/settings.json: the miniature's scores after one edit to its settings files."""

import shutil
import tempfile
from pathlib import Path

from golden_fixture import CANDIDATES, FOLDER, score
from lora_fixture import MINIATURE
from oracle import Oracle, Record, Request, write_records

EDITS = [
    ("processor_config.json", '"rescale_factor": 0.00392156862745098', '"rescale_factor": 0.003'),
    ("processor_config.json", '"do_rescale": true', '"do_rescale": false'),
    ("tokenizer_config.json", '"add_prefix_space": false', '"add_prefix_space": true'),
]


def score_after(file: str, old: str, new: str) -> Record:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(MINIATURE, folder, dirs_exist_ok=True)
        path = Path(folder, file)
        path.write_text(path.read_text().replace(old, new))
        return {"file": file, "from": old, "to": new} | score(
            Oracle(folder), "demo.png", Request("<CAPTION>"), CANDIDATES[:2]
        )


def main() -> None:
    cases = [score_after(*edit) for edit in EDITS]
    write_records(FOLDER / "settings.json", {"model": "assets/miniature"}, score_cases=cases)


if __name__ == "__main__":
    main()
