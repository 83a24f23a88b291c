"""Training examples as fixed-size arrays. Free of PyTorch, so that worker processes start at once."""

import random

import numpy as np
from questions import random_question
from scenes import layout, random_scene
from tokenizers import Tokenizer
from vocabulary import EOS, PAD

QUESTIONS_PER_SCENE = 4  # they share one pass through the vision tower, which costs the most
PROMPT_LENGTH = 27  # with 37 image tokens, the encoder reads 64
ANSWER_LENGTH = 45


def _padded(rows: list[list[int]], length: int) -> np.ndarray:
    array = np.full((len(rows), length), PAD, dtype=np.int16)
    for index, row in enumerate(rows):
        array[index, : len(row)] = row
    return array.reshape(-1, QUESTIONS_PER_SCENE, length)


def make_examples(tokenizer_json: str, count: int, seed: int) -> dict[str, np.ndarray]:
    tokenizer = Tokenizer.from_str(tokenizer_json)
    rng = random.Random(seed)
    scenes = [random_scene(rng) for _ in range(count)]
    asked = [random_question(scene, rng) for scene in scenes for _ in range(QUESTIONS_PER_SCENE)]
    texts = list({text for question in asked for text in (question.prompt, question.answer)})
    ids = {text: encoding.ids for text, encoding in zip(texts, tokenizer.encode_batch_fast(texts), strict=True)}
    layouts = [layout(scene) for scene in scenes]
    return {
        "shapes": np.array([shapes for shapes, _ in layouts], dtype=np.float32),
        "words": np.array([words for _, words in layouts], dtype=np.float32),
        "background": np.array([scene.background for scene in scenes], dtype=np.float32),
        "prompts": _padded([ids[question.prompt] for question in asked], PROMPT_LENGTH),
        "answers": _padded([[EOS, *ids[question.answer]] for question in asked], ANSWER_LENGTH),
    }
