#!/usr/bin/env python3
"""Writes tests/data/florence2/settings.json: the miniature's answers and scores after one edit to its settings."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from golden_fixture import CANDIDATES, FOLDER, score
from lora_fixture import MINIATURE
from oracle import Oracle, Record, Request, Search, write_records
from PIL import Image

EDITS = [
    ("processor_config.json", '"rescale_factor": 0.00392156862745098', '"rescale_factor": 0.003'),
    ("processor_config.json", '"do_rescale": true', '"do_rescale": false'),
    ("tokenizer_config.json", '"add_prefix_space": false', '"add_prefix_space": true'),
]
SEARCHES = [Search(beams=1, max_tokens=40), Search(beams=3, max_tokens=40)]


@contextmanager
def edited(file: str, old: str, new: str) -> Iterator[Oracle]:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(MINIATURE, folder, dirs_exist_ok=True)
        path = Path(folder, file)
        path.write_text(path.read_text().replace(old, new))
        yield Oracle(folder)


def score_after(file: str, old: str, new: str) -> Record:
    with edited(file, old, new) as oracle:
        return {"file": file, "from": old, "to": new} | score(oracle, "demo.png", Request("<CAPTION>"), CANDIDATES[:2])


def answers(oracle: Oracle, scene: str, request: Request) -> list[Record]:
    records = oracle.answers(Image.open(FOLDER / "scenes" / scene), request, SEARCHES)
    return [{"image": f"scenes/{scene}"} | record for record in records]


def search_cases() -> list[Record]:
    plain = Oracle(MINIATURE)
    caption, detailed = Request("<CAPTION>"), Request("<MORE_DETAILED_CAPTION>")
    usual = answers(plain, "demo.png", caption)[0]["tokens"]
    cases = []
    for settings, request in [
        ({"suppress_tokens": [usual[3], usual[7], 99999]}, caption),
        ({"begin_suppress_tokens": [usual[2], usual[3]]}, caption),
        ({"bad_words_ids": [usual[3:5], usual[6:9], [usual[-3]], [2], [2, 0, usual[2]]]}, caption),
        ({"min_new_tokens": len(usual) + 3, "min_length": 35}, caption),
        ({"repetition_penalty": 30.0}, detailed),
        ({"repetition_penalty": 0.02}, detailed),
    ]:
        members = json.dumps(settings)[1:-1]
        with edited("generation_config.json", '"num_beams"', members + ', "num_beams"') as oracle:
            records = answers(oracle, "demo.png", request)
        for record, unedited in zip(records, answers(plain, "demo.png", request), strict=True):
            if record["tokens"] == unedited["tokens"]:
                print(f"left out for changing nothing: {members}, {record['beams']} beams")
            else:
                cases.append({"settings": members} | record)
    return cases


def main() -> None:
    plain = Oracle(MINIATURE)
    write_records(
        FOLDER / "settings.json",
        {"model": "assets/miniature"},
        score_cases=[score_after(*edit) for edit in EDITS],
        search_cases=search_cases(),
        start_cases=answers(plain, "demo.png", Request("<CAPTION>", starts_with="A green"))
        + answers(plain, "crowded.png", Request("<OD>", starts_with="diamond")),
        sampling_cases=[plain.first_token_odds(Image.open(FOLDER / "scenes/demo.png"), Request("<OD>"), 15.0, 4)],
    )


if __name__ == "__main__":
    main()
