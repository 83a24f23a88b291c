#!/usr/bin/env python3
"""Writes transformers' answers for a published checkpoint, in the formats of tests/data/florence2/README.md.

For Florence-2, in transformers' layout, it runs every task on scikit-image's photographs, which it saves in a
folder "photos" beside the JSON. For a BART summariser, it summarises an article.
"""

import argparse
import json
from pathlib import Path
from typing import Any

import torch
from oracle import Oracle, Record, Request, Search, write_records
from PIL import Image
from skimage import data
from transformers import AutoTokenizer, BartForConditionalGeneration
from transformers.utils import cached_file

FACE = (175, 60, 275, 185)
PHOTO_REQUESTS = {
    "astronaut": [
        Request("<CAPTION>"),
        Request("<OD>"),
        Request("<DENSE_REGION_CAPTION>"),
        Request("<CAPTION_TO_PHRASE_GROUNDING>", "An astronaut beside a flag and a helmet."),
        Request("<REGION_TO_CATEGORY>", region=FACE),
        Request("<REGION_TO_DESCRIPTION>", region=FACE),
    ],
    "coffee": [
        Request("<OD>"),
        Request("<MORE_DETAILED_CAPTION>"),
        Request("<REFERRING_EXPRESSION_SEGMENTATION>", "the spoon"),
        Request("<REGION_TO_SEGMENTATION>", region=(170, 15, 412, 305)),
    ],
    "rocket": [
        Request("<DETAILED_CAPTION>"),
        Request("<REGION_PROPOSAL>"),
        Request("<OPEN_VOCABULARY_DETECTION>", "rocket"),
    ],
    "text": [Request("<OCR>"), Request("<OCR_WITH_REGION>"), Request("<REGION_TO_OCR>", region=(0, 0, 224, 86))],
}
# Made up for this check.
ARTICLE = (
    "A raft of floating pumice the size of a small city has reached the eastern coast after drifting for seven "
    "months, the harbour office said on Tuesday. The stone came from an underwater volcano about 2,300 kilometres "
    "away, which erupted for two days last spring. Pumice forms when gas-rich lava cools so quickly that its bubbles "
    "are frozen in place, leaving a rock light enough to float. Fishing crews were told to stay in port, because the "
    "grit can block the pipes that cool an engine, and the island ferry was cancelled for the first time in 14 years. "
    "Marine biologists, however, welcomed the arrival. They counted more than 80 species living on the stones, among "
    "them barnacles, algae and young corals, and said that some could settle on reefs damaged by warm water. The "
    "council expects the clean-up to take three weeks and to cost about £400,000. It plans to give the stone to "
    "gardeners, who mix it into soil to improve drainage. The owner of a café on the quay said that trade had "
    "doubled: “Everyone wants to see a beach that moves.”"
)


def florence2_cases(checkpoint: str, folder: Path, max_tokens: int) -> list[Record]:
    oracle = Oracle(checkpoint)
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    searches = [Search(beams, max_tokens) for beams in (1, 3)]
    cases = []
    for name, requests in PHOTO_REQUESTS.items():
        image, path = Image.fromarray(getattr(data, name)()), f"photos/{name}.png"
        image.save(folder / path)
        for request in requests:
            cases += [{"image": path} | record for record in oracle.answers(image, request, searches)]
    return cases


def bart_cases(checkpoint: str) -> list[Record]:
    tokenizer: Any = AutoTokenizer.from_pretrained(checkpoint)
    model: Any = BartForConditionalGeneration.from_pretrained(checkpoint, dtype=torch.float32)
    ids = tokenizer.encode(ARTICLE)
    settings = model.generation_config
    cases = []
    for beams in (settings.num_beams, 1):
        tokens = model.generate(torch.tensor([ids]), num_beams=beams, do_sample=False)[0].tolist()
        cases.append(
            {
                "article": ARTICLE,
                "input_ids": ids,
                "beams": beams,
                "max_tokens": settings.max_length - 1,
                "min_length": settings.min_length,
                "no_repeat": settings.no_repeat_ngram_size,
                "early_stopping": settings.early_stopping,
                "length_penalty": settings.length_penalty,
                "tokens": tokens,
                "text": tokenizer.decode(tokens, skip_special_tokens=True, clean_up_tokenization_spaces=False).strip(),
            }
        )
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint", help="a folder, or a hub name such as florence-community/Florence-2-base")
    parser.add_argument("output", type=Path, help="the JSON file to write")
    parser.add_argument("--max-tokens", type=int, default=128, help="the limit on Florence-2's answers")
    args = parser.parse_args()
    try:
        config = json.loads(Path(str(cached_file(args.checkpoint, "config.json"))).read_text())
    except OSError as error:
        raise SystemExit(f"cannot read {args.checkpoint}: {error}") from error
    if "vision_config" not in config:
        cases = bart_cases(args.checkpoint)
    elif "dim_embed" in config["vision_config"]:
        raise SystemExit(f"{args.checkpoint} is in Microsoft's layout; transformers reads florence-community's copy")
    else:
        cases = florence2_cases(args.checkpoint, args.output.parent, args.max_tokens)
    write_records(args.output, {"model": args.checkpoint}, cases=cases)


if __name__ == "__main__":
    main()
