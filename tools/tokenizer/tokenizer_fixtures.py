"""Writes tests/data/tokenizer: a small BPE, and what Hugging Face's tokenizers makes of a seeded corpus.

With Florence-2's own tokenizer.json as an argument, it also records that one's tokens for the same corpus.
"""

import json
import random
import sys
from pathlib import Path

from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, trainers

DATA = Path(__file__).resolve().parents[2] / "tests/data/tokenizer"
WORDS = (
    "the a photo of red car Locate objects What describe I'm it's don't we've they'll he'd you're IT'S 'tis "
    "naïve Straße ¿qué? İstanbul Việt привет мир Ελλάδα مرحبا שלום नमस्ते தமிழ் สวัสดี 中文 汉字，日本語の 한국어 ქართული "
    "ሰላም 😀 👨‍👩‍👧 🇳🇴 ❤️ 𝔘𝔫𝔦 3.14 2024 ١٢٣ ½ Ⅻ x² $5 ... -- <DocVQA> < > <loc_ <loc_1000> aaaaaaa ==== e\u0301 "
    "<s> </s> <pad> <mask> <loc_0> <loc_99> <loc_999> <poly> </poly> <sep> <region_to_desciption> [R] [R]x word"
)
GAPS = [" "] * 12 + [
    "",
    "",
    "",
    "  ",
    "   ",
    "\n",
    "\n\n ",
    "\t",
    "\r\n",
    *"\0\x1c\x85\xa0\xad\u180e\u200b\u2028\u3000",
]
# Blocks whose letters and digits have not changed in recent versions of Unicode.
BLOCKS = [(0x20, 0x7E), (0xA0, 0x24F), (0x400, 0x4FF), (0x900, 0x97F), (0x2000, 0x206F), (0x4E00, 0x9FA5)]


def corpus(lines: int, seed: int) -> list[str]:
    rng = random.Random(seed)

    def word() -> str:
        if rng.random() < 0.85:
            return rng.choice(WORDS.split())
        block = rng.choice(BLOCKS)
        return "".join(chr(rng.randint(*block)) for _ in range(rng.randint(1, 4)))

    return ["".join(rng.choice(GAPS) + word() * (rng.random() < 0.9) for _ in range(n % 12)) for n in range(lines)]


def florence2_tokens() -> list[str]:
    def pairs(names: str) -> list[str]:
        return [tag for name in names.split() for tag in (f"<{name}>", f"</{name}>")]

    first = [*pairs("od ocr"), *(f"<loc_{n}>" for n in range(1000)), *pairs("cap ncap dcap grounding seg"), "<sep>"]
    return [*first, *pairs("region_cap region_to_desciption proposal poly"), "<and>"]


def train() -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    specials = ["<s>", "<pad>", "</s>", "<unk>", AddedToken("<mask>", lstrip=True, special=True)]
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=700, special_tokens=specials, initial_alphabet=alphabet, show_progress=False
    )
    tokenizer.train_from_iterator(corpus(2000, seed=1), trainer)
    return tokenizer


def record(tokenizer: Tokenizer, name: str) -> None:
    """Each text with its tokens; then random tokens, which are seldom valid UTF-8, with their text."""
    tokenizer.add_special_tokens(florence2_tokens())
    rng = random.Random(3)
    encoded = [[text, tokenizer.encode(text, add_special_tokens=False).ids] for text in corpus(300, seed=2)]
    noise = [[rng.randrange(rng.choice([300, tokenizer.get_vocab_size()])) for _ in range(8)] for _ in range(100)]
    decoded = [[tokenizer.decode(ids, skip_special_tokens=False), ids] for ids in noise]
    cases = {"size": tokenizer.get_vocab_size(), "encoded": encoded, "decoded": decoded}
    (DATA / name).write_text(json.dumps(cases, ensure_ascii=False, separators=(",", ":")) + "\n")


def main() -> None:
    (DATA / "separate").mkdir(parents=True, exist_ok=True)
    plain = train()
    plain.model.save(str(DATA / "separate"))
    plain.save(str(DATA / "tokenizer.json"), pretty=False)
    record(plain, "cases.json")

    varied = Tokenizer.from_file(str(DATA / "tokenizer.json"))
    varied.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    varied.add_tokens([AddedToken("[R]", rstrip=True), "[R]x", AddedToken("word", single_word=True), "<loc_"])
    varied.save(str(DATA / "varied.json"), pretty=False)
    record(varied, "varied_cases.json")
    if len(sys.argv) > 1:
        record(Tokenizer.from_file(sys.argv[1]), "florence2_cases.json")


if __name__ == "__main__":
    main()
