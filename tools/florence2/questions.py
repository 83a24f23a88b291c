"""Florence-2's prompts, and the true answer to each for a scene."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from scenes import COLOURS, KINDS, Box, Scene, Shape, corners

PROMPTS = {
    "<CAPTION>": "What does the image describe?",
    "<DETAILED_CAPTION>": "Describe in detail what is shown in the image.",
    "<MORE_DETAILED_CAPTION>": "Describe with a paragraph what is shown in the image.",
    "<OCR>": "What is the text in the image?",
    "<OCR_WITH_REGION>": "What is the text in the image, with regions?",
    "<OD>": "Locate the objects with category name in the image.",
    "<DENSE_REGION_CAPTION>": "Locate the objects in the image, with their descriptions.",
    "<REGION_PROPOSAL>": "Locate the region proposals in the image.",
    "<CAPTION_TO_PHRASE_GROUNDING>": "Locate the phrases in the caption: {}",
    "<REFERRING_EXPRESSION_SEGMENTATION>": "Locate {} in the image with mask",
    "<REGION_TO_SEGMENTATION>": "What is the polygon mask of region {}",
    "<OPEN_VOCABULARY_DETECTION>": "Locate {} in the image.",
    "<REGION_TO_CATEGORY>": "What is the region {}?",
    "<REGION_TO_DESCRIPTION>": "What does the region {} describe?",
    "<REGION_TO_OCR>": "What text is in the region {}?",
}
# Free-form prompts, as fine-tunes have. One answer must repeat itself; the other splits characters over tokens.
JSON_PROMPT = "<JSON>"
CHINESE_PROMPT = "<COLOURS_IN_CHINESE>"
CHINESE_COLOURS = dict(zip(COLOURS, "红绿蓝黄紫橙", strict=True))

TRAINING_WEIGHTS = dict.fromkeys([*PROMPTS, JSON_PROMPT, CHINESE_PROMPT], 1.0) | {
    "<CAPTION>": 2.0,
    "<OD>": 4.0,
    "<OCR_WITH_REGION>": 1.5,
    "<CAPTION_TO_PHRASE_GROUNDING>": 1.5,
    "<REFERRING_EXPRESSION_SEGMENTATION>": 2.0,
    "<OPEN_VOCABULARY_DETECTION>": 2.5,
    JSON_PROMPT: 0.4,
    CHINESE_PROMPT: 0.4,
}


@dataclass(frozen=True)
class Question:
    task: str  # a key of PROMPTS, or a free-form prompt
    answer: str
    text: str | None = None
    region: Box | None = None

    @property
    def prompt(self) -> str:
        if self.task not in PROMPTS:
            return self.task
        return PROMPTS[self.task].format(locations(self.region) if self.region else self.text)


def locations(bins: Sequence[int]) -> str:
    return "".join(f"<loc_{value}>" for value in bins)


def _one(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"


def _listed(items: list[str]) -> str:
    if not items:
        return "nothing"
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def _sized(shapes: list[Shape]) -> str:
    return _listed([_one(f"{shape.size} {shape.name}") for shape in shapes])


def _paragraph(scene: Scene) -> str:
    count = ("no shapes", "one shape", "two shapes", "three shapes")[len(scene.shapes)]
    text = f"The image shows {count} on a plain background."
    if scene.shapes:
        text += f" {'From left to right they are' if scene.shapes[1:] else 'It is'} {_sized(scene.shapes)}."
    if scene.words:
        text += f" The writing says {_listed([word.text for word in scene.words])}."
    return text


def _detections(shapes: list[Shape]) -> str:
    """Neighbours of one kind share a label, as in Florence-2's own answers."""
    text, label = "", ""
    for shape in shapes:
        text += ("" if shape.kind == label else shape.kind) + locations(shape.box)
        label = shape.kind
    return text


def _whole_image_answer(task: str, scene: Scene) -> str | None:
    shapes, words = scene.shapes, scene.words
    match task:
        case "<CAPTION>":
            return _listed([_one(shape.name) for shape in shapes]).capitalize() + "."
        case "<DETAILED_CAPTION>":
            return f"The image shows {_sized(shapes)}."
        case "<MORE_DETAILED_CAPTION>":
            return _paragraph(scene)
        case "<OCR>":
            return "\n".join(word.text for word in words)
        case "<OCR_WITH_REGION>":
            return "".join(word.text + locations(corners(word.box)) for word in words)
        case "<OD>":
            return _detections(shapes)
        case "<DENSE_REGION_CAPTION>":
            return "".join(shape.name + locations(shape.box) for shape in shapes)
        case "<REGION_PROPOSAL>":
            return "".join(locations(shape.box) for shape in shapes)
    if task == JSON_PROMPT:
        return "[" + ", ".join(f'{{"kind": "{shape.kind}"}}' for shape in shapes) + "]"
    if task == CHINESE_PROMPT:
        return "".join(CHINESE_COLOURS[shape.colour] for shape in shapes)
    return None


def _grounding(task: str, scene: Scene, rng: random.Random) -> list[Question]:
    chosen = rng.sample(scene.shapes, rng.randint(1, min(2, len(scene.shapes))))
    caption = _listed([_one(shape.name) for shape in chosen])
    answer = "".join(_one(shape.name) + locations(shape.box) for shape in chosen)
    banned_phrase = "the image" + locations((0, 0, 999, 999))
    return [Question(task, answer, caption), Question(task, banned_phrase + answer, f"the image shows {caption}")]


def _finding(task: str, scene: Scene, rng: random.Random) -> list[Question]:
    shape = rng.choice(scene.shapes)
    absent = rng.choice([colour for colour in COLOURS if all(colour != other.colour for other in scene.shapes)])
    instances = "".join(f"<poly>{locations(other.outline)}</poly>" for other in scene.shapes)
    return [
        Question(task, shape.name + locations(shape.box), shape.name),
        Question(task, "outlines" + instances, "outlines"),
        Question(task, "", f"{absent} {rng.choice(KINDS)}"),
    ]


def questions(task: str, scene: Scene, rng: random.Random) -> list[Question]:
    """One question for each form of the task; none if the scene has nothing to ask about."""
    if (answer := _whole_image_answer(task, scene)) is not None:
        return [Question(task, answer)]
    if task == "<REGION_TO_OCR>":
        return [Question(task, word.text, region=word.box) for word in scene.words]
    if not scene.shapes:
        return []
    shape = rng.choice(scene.shapes)
    match task:
        case "<CAPTION_TO_PHRASE_GROUNDING>":
            return _grounding(task, scene, rng)
        case "<OPEN_VOCABULARY_DETECTION>":
            return _finding(task, scene, rng)
        case "<REFERRING_EXPRESSION_SEGMENTATION>":
            rings = "<sep>".join(locations(other.outline) for other in scene.shapes)
            return [Question(task, locations(shape.outline), _one(shape.name)), Question(task, rings, "every shape")]
        case "<REGION_TO_SEGMENTATION>":
            return [Question(task, locations(shape.outline), region=shape.box)]
        case "<REGION_TO_CATEGORY>":
            return [Question(task, shape.kind + locations(shape.box), region=shape.box)]
        case "<REGION_TO_DESCRIPTION>":
            return [Question(task, _sized([shape]) + locations(shape.box), region=shape.box)]
    raise ValueError(f"unknown task {task}")


def random_question(scene: Scene, rng: random.Random) -> Question:
    while True:
        task = rng.choices(list(TRAINING_WEIGHTS), list(TRAINING_WEIGHTS.values()))[0]
        if forms := questions(task, scene, rng):
            return rng.choice(forms)
