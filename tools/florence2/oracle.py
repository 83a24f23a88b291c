"""transformers' answers, in f32 with Pillow resizing, as the records that tests/data/florence2/README.md describes."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image
from questions import PROMPTS, locations
from transformers import AutoProcessor, Florence2ForConditionalGeneration, LogitsProcessor, LogitsProcessorList
from transformers.modeling_outputs import BaseModelOutput

Record = dict[str, Any]
NUDGE = 1e-4  # well above the difference between two right f32 implementations


@dataclass(frozen=True)
class Request:
    task: str  # a task's tag, or a free-form prompt
    text: str | None = None
    region: tuple[float, ...] | None = None  # pixels
    input_size: tuple[int, int] | None = None  # width and height, where they are not the checkpoint's
    starts_with: str | None = None


@dataclass(frozen=True)
class Search:
    beams: int = 3
    max_tokens: int = 1024
    no_repeat: int = 3
    early_stopping: bool | str = True
    length_penalty: float = 1.0


class Nudge(LogitsProcessor):
    """Adds seeded noise to every step's scores."""

    def __init__(self, amount: float) -> None:
        self.amount, self.generator = amount, torch.Generator().manual_seed(0)

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        return scores + self.amount * torch.randn(scores.shape, generator=self.generator)


class Oracle:
    def __init__(self, checkpoint: str | Path) -> None:
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        self.processor: Any = AutoProcessor.from_pretrained(checkpoint, backend="pil")
        loaded: Any = Florence2ForConditionalGeneration.from_pretrained(
            checkpoint, dtype=torch.float32, output_loading_info=True
        )
        self.model, loading = loaded
        if loading["missing_keys"]:
            raise ValueError(f"{checkpoint} is not in transformers' layout: it lacks {min(loading['missing_keys'])}")

    def _ask(self, image: Image.Image, request: Request) -> tuple[Record, Any]:
        """What was asked, and the encoder's output for it."""
        record: Record = {"width": image.width, "height": image.height}
        if request.task in PROMPTS:
            record["task"] = request.task
        argument = ""
        if request.text is not None:
            argument = record["input_text"] = request.text
        if request.region is not None:
            record["region"] = list(request.region)
            bins = self.processor.post_processor.quantize(torch.tensor(request.region), image.size)
            argument = locations(bins.tolist())
        resize = {}
        if request.input_size is not None:
            record["input_size"] = list(request.input_size)
            resize["size"] = dict(zip(("width", "height"), request.input_size, strict=True))
        inputs = self.processor(text=request.task + argument, images=image, return_tensors="pt", **resize)
        ids = inputs.input_ids[inputs.input_ids != self.processor.image_token_id]
        record |= {"prompt": self._decode(ids[1:-1].tolist()), "prompt_ids": ids.tolist()}
        # The processor counts image tokens for the checkpoint's own size only.
        cells = math.prod(math.ceil(side / 32) for side in inputs.pixel_values.shape[2:])
        ids = torch.cat([ids.new_full([cells + 1], self.processor.image_token_id), ids])
        return record, self.model(input_ids=ids[None], pixel_values=inputs.pixel_values).encoder_last_hidden_state

    def _decode(self, ids: list[int]) -> str:
        return self.processor.tokenizer.decode(ids, clean_up_tokenization_spaces=False)

    def _generate(self, encoded: torch.Tensor, search: Search, start: list[int], nudge: float = 0.0) -> list[int]:
        beam_settings = {"early_stopping": search.early_stopping, "length_penalty": search.length_penalty}
        return self.model.generate(
            encoder_outputs=_encoder_output(encoded),
            decoder_input_ids=torch.tensor([start]),
            do_sample=False,
            num_beams=search.beams,
            max_new_tokens=search.max_tokens + 1 - len(start),
            no_repeat_ngram_size=search.no_repeat,
            logits_processor=LogitsProcessorList([Nudge(nudge)] if nudge else []),
            **(beam_settings if search.beams > 1 else {}),
        )[0].tolist()

    def _log_probabilities(self, encoded: torch.Tensor, tokens: list[int]) -> list[float]:
        ids = torch.tensor([tokens])
        logits = self.model(encoder_outputs=_encoder_output(encoded), decoder_input_ids=ids[:, :-1]).logits
        return logits[0].log_softmax(-1).gather(1, ids[0, 1:, None]).flatten().tolist()

    def shapes(self, text: str, task: str, size: tuple[int, int]) -> Record:
        """transformers' parse of an answer, under the keys that pumice-florence2 uses; empty for a text task."""
        parsed = self.processor.post_process_generation(text=text, task=task, image_size=size)[task]
        if isinstance(parsed, str):
            return {}
        if "bboxes_labels" not in parsed:
            return parsed
        key = "polygons" if "<poly>" in text else "bboxes"
        return {key: parsed[key], "labels": parsed[f"{key}_labels"]}

    @torch.no_grad()
    def first_token_odds(self, image: Image.Image, request: Request, temperature: float, top_k: int) -> Record:
        """The tokens that sampling may draw after <s>, and their probabilities."""
        asked, encoded = self._ask(image, request)
        max_tokens = 3  # <s> and </s> are forced.
        scores = self.model.generate(
            encoder_outputs=_encoder_output(encoded),
            do_sample=True,
            num_beams=1,
            temperature=temperature,
            top_k=top_k,
            max_new_tokens=max_tokens,
            output_scores=True,
            return_dict_in_generate=True,
        ).scores
        odds, tokens = scores[1][0].softmax(-1).topk(top_k)
        drawn = {"tokens": tokens.tolist(), "probabilities": [round(p, 6) for p in odds.tolist()]}
        return asked | {"max_tokens": max_tokens, "temperature": temperature} | drawn

    @torch.no_grad()
    def answers(self, image: Image.Image, request: Request, searches: list[Search]) -> list[Record]:
        """A record for each search, except one that hangs on a near-tie, which rounding could break either way."""
        asked, encoded = self._ask(image, request)
        start = [2]
        if request.starts_with is not None:
            asked["starts_with"] = request.starts_with
            start += [0, *self.processor.tokenizer.encode(request.starts_with, add_special_tokens=False)]
        records = []
        for search in searches:
            tokens = self._generate(encoded, search, start)
            if any(self._generate(encoded, search, start, nudge) != tokens for nudge in (NUDGE, -NUDGE)):
                print(f"left out for a near-tie: {request} {search}")
                continue
            text = self._decode([token for token in tokens if token > 2]).strip()  # 0 to 2 are <s>, <pad> and </s>
            answer = {
                "tokens": tokens,
                "log_probs": [round(value, 5) for value in self._log_probabilities(encoded, tokens)],
                "text": text,
                "truncated": len(tokens) == search.max_tokens + 1,
            }
            records.append(asked | vars(search) | answer | self.shapes(text, request.task, image.size))
        return records

    @torch.no_grad()
    def scores(self, image: Image.Image, request: Request, texts: list[str]) -> Record:
        asked, encoded = self._ask(image, request)
        candidates = []
        for text in texts:
            tokens = [0, *self.processor.tokenizer.encode(text, add_special_tokens=False), 2]
            total = sum(self._log_probabilities(encoded, [2, *tokens]))
            candidates.append({"text": text, "tokens": tokens, "log_likelihood": round(total, 5)})
        return asked | {"candidates": candidates}


def _encoder_output(encoded: Any) -> Any:
    return BaseModelOutput(last_hidden_state=encoded)


def write_records(path: Path, header: Record, **lists: list[Record]) -> None:
    """One JSON object, with each record on a line of its own so that changes are easy to read."""
    header = header | {"transformers": transformers.__version__, "torch": torch.__version__}
    members = [f"{json.dumps(key)}:{_compact(value)}" for key, value in header.items()]
    members += [f'"{key}":[\n' + ",\n".join(map(_compact, records)) + "\n]" for key, records in lists.items()]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{\n" + ",\n".join(members) + "\n}\n", encoding="utf-8")


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
