#!/usr/bin/env python3
"""Writes the miniature's golden cases, and their pictures, into tests/data/florence2."""

import random

from demo_images import ASSETS, DEMO_SCENE, DEMO_SIZE
from evaluate_miniature import location_errors
from oracle import Oracle, Record, Request, Search, write_records
from painter import picture
from PIL import Image, ImageChops
from questions import JSON_PROMPT, PROMPTS, TRAINING_WEIGHTS, Question, questions
from scenes import Scene, Shape, Word

FOLDER = ASSETS.parent / "tests/data/florence2"
SCENES = {
    "demo.png": (DEMO_SCENE, DEMO_SIZE),
    "native.png": (
        Scene(
            [Shape("triangle", "yellow", (60, 90, 400, 430)), Shape("triangle", "purple", (640, 380, 850, 590))],
            [Word("STOP", (590, 80, 890, 195)), Word("MILK", (150, 760, 440, 870))],
            (0.85, 0.89, 0.91),
        ),
        (192, 192),
    ),
    "tall.png": (
        Scene([Shape("diamond", "orange", (240, 130, 660, 430))], [Word("TAXI", (330, 700, 690, 795))]),
        (150, 211),
    ),
    "large.png": (
        Scene(
            [
                Shape("square", "blue", (50, 80, 210, 300)),
                Shape("square", "yellow", (330, 480, 610, 880)),
                Shape("triangle", "red", (760, 190, 930, 430)),
            ],
            [],
            (0.99, 0.97, 0.93),
        ),
        (1080, 763),
    ),
    "empty.png": (Scene([], []), (64, 48)),
}
GREEDY_AND_BEAMS = [Search(beams=1), Search(beams=3)]
WHOLE_IMAGE_TASKS = [task for task, prompt in PROMPTS.items() if "{}" not in prompt]
CANDIDATES = [
    "A red square, a blue triangle and a green diamond.",
    "A yellow triangle and a purple triangle.",
    "An orange diamond.",
    "Nothing.",
    "",
    "Un carré <loc_7> 红",
]


def write_pictures() -> None:
    (FOLDER / "scenes").mkdir(parents=True, exist_ok=True)
    for name, (scene, size) in SCENES.items():
        picture(scene, *size).save(FOLDER / "scenes" / name, optimize=True)
    # Unlike anything it was trained on, so the model hesitates, and the search's details decide the answer.
    layers = [picture(SCENES[name][0], 300, 200) for name in ("demo.png", "native.png", "large.png")]
    crowded = ImageChops.darker(ImageChops.darker(layers[0], layers[1]), layers[2])
    crowded.save(FOLDER / "scenes/crowded.png", optimize=True)


def ask(oracle: Oracle, name: str, request: Request, searches: list[Search]) -> list[Record]:
    image = Image.open(FOLDER / "scenes" / name)
    return [{"image": f"scenes/{name}"} | record for record in oracle.answers(image, request, searches)]


def score(oracle: Oracle, name: str, request: Request, texts: list[str]) -> Record:
    return {"image": f"scenes/{name}"} | oracle.scores(Image.open(FOLDER / "scenes" / name), request, texts)


def _ask_with_truth(oracle: Oracle, name: str, question: Question) -> list[Record]:
    size = SCENES[name][1]
    region = None
    if question.region:
        region = tuple(round(value * side / 1000) for value, side in zip(question.region, size * 2, strict=True))
    searches = GREEDY_AND_BEAMS
    if question.task == JSON_PROMPT:
        searches = [*searches, Search(beams=1, no_repeat=0), Search(beams=3, no_repeat=0)]
    records = ask(oracle, name, Request(question.task, question.text, region), searches)
    for record in records:
        errors = location_errors(record["text"], question.answer)
        record["truth"] = {"text": question.answer} | oracle.shapes(question.answer, question.task, size)
        record["right"] = errors is not None and max(errors, default=0) <= 7
    return records


def task_cases(oracle: Oracle) -> list[Record]:
    rng = random.Random(0)
    cases = []
    for name, (scene, _) in SCENES.items():
        for task in TRAINING_WEIGHTS:
            for question in questions(task, scene, rng):
                cases += _ask_with_truth(oracle, name, question)
    for task in WHOLE_IMAGE_TASKS:
        cases += ask(oracle, "crowded.png", Request(task), GREEDY_AND_BEAMS)
    return cases


def limit_cases(oracle: Oracle) -> list[Record]:
    """Token limits that cut each kind of answer short, other bans and other numbers of beams."""

    def limited(*limits: int) -> list[Search]:
        return [Search(beams, limit) for limit in limits for beams in (1, 3)]

    others = [Search(beams, 64, no_repeat) for beams, no_repeat in ((1, 0), (3, 0), (1, 1), (3, 2), (2, 3), (5, 3))]
    return [
        *ask(oracle, "demo.png", Request("<CAPTION>"), limited(1, 2, 3, 6)),
        *ask(oracle, "demo.png", Request("<OD>"), limited(10)),
        *ask(oracle, "demo.png", Request("<REFERRING_EXPRESSION_SEGMENTATION>", "every shape"), limited(5, 16)),
        *ask(oracle, "demo.png", Request("<OPEN_VOCABULARY_DETECTION>", "outlines"), limited(10)),
        *ask(oracle, "demo.png", Request("<COLOURS_IN_CHINESE>"), limited(6)),
        *ask(oracle, "native.png", Request("<MORE_DETAILED_CAPTION>"), others),
        *ask(oracle, "crowded.png", Request("<OD>"), others),
    ]


def setting_cases(oracle: Oracle) -> list[Record]:
    """Settings that only a checkpoint can change, on requests whose answers depend on them."""
    searches = [
        Search(3, 64, early_stopping=stop, length_penalty=penalty)
        for stop in (True, False, "never")
        for penalty in (1.0, 0.0, 2.0)
    ]
    return [
        *ask(oracle, "empty.png", Request("<MORE_DETAILED_CAPTION>"), searches),
        *ask(oracle, "tall.png", Request(JSON_PROMPT), searches),
        *ask(oracle, "native.png", Request(JSON_PROMPT), searches),
        *ask(oracle, "crowded.png", Request("<REGION_PROPOSAL>"), searches),
    ]


def size_cases(oracle: Oracle) -> list[Record]:
    return [
        case
        for size in ((64, 64), (224, 160))
        for task in ("<CAPTION>", "<OD>")
        for case in ask(oracle, "demo.png", Request(task, input_size=size), [Search(1, 32), Search(3, 32)])
    ]


def score_cases(oracle: Oracle) -> list[Record]:
    cases = [score(oracle, name, Request("<CAPTION>"), CANDIDATES) for name in ("demo.png", "native.png", "tall.png")]
    region = Request("<REGION_TO_OCR>", region=(435, 57, 602, 118))
    return [*cases, score(oracle, "demo.png", region, ["STOP", "OPEN", "MILK"])]


def main() -> None:
    write_pictures()
    oracle = Oracle(ASSETS / "miniature")
    write_records(
        FOLDER / "golden.json",
        {"model": "assets/miniature"},
        cases=task_cases(oracle) + limit_cases(oracle),
        setting_cases=setting_cases(oracle),
        size_cases=size_cases(oracle),
        score_cases=score_cases(oracle),
    )


if __name__ == "__main__":
    main()
