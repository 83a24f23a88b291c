"""The miniature's tokenizer: a byte-level BPE trained on its own prompts, then Florence-2's special tokens."""

import random
import re

from questions import CHINESE_PROMPT, random_question
from scenes import random_scene
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

BOS, PAD, EOS = 0, 1, 2
BINS = 1000
TASK_TOKENS = [
    *("<od>", "</od>", "<ocr>", "</ocr>"),
    *(f"<loc_{value}>" for value in range(BINS)),
    *("<cap>", "</cap>", "<ncap>", "</ncap>", "<dcap>", "</dcap>", "<grounding>", "</grounding>"),
    *("<seg>", "</seg>", "<sep>", "<region_cap>", "</region_cap>"),
    *("<region_to_desciption>", "</region_to_desciption>"),  # spelt as published
    *("<proposal>", "</proposal>", "<poly>", "</poly>", "<and>"),
]


def train_tokenizer() -> Tokenizer:
    rng = random.Random(0)
    corpus: list[str] = []
    for _ in range(3000):
        question = random_question(random_scene(rng), rng)
        # Leaving the Chinese out keeps each of its characters as three byte tokens.
        answer = "" if question.task == CHINESE_PROMPT else question.answer
        corpus += re.split(r"<loc_\d+>|</?poly>|<sep>", f"{question.prompt}<sep>{answer}")

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", EOS), ("<s>", BOS), add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=1000,
        special_tokens=["<s>", "<pad>", "</s>", "<unk>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(corpus, trainer)
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True, special=True), *TASK_TOKENS, "<image>"])
    return tokenizer
