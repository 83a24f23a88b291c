#!/usr/bin/env python3
"""Write tests/data/whisper/expected.json: transformers' tokens for recorded speech, in f32, window by window."""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import soundfile
import soxr
import transformers

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests/whisper"))
from recordings import RATE, write_recording  # noqa: E402
from short_window import write_short_window  # noqa: E402

# The model, the language, the beams and the recordings.
RUNS = {
    "greedy": ("tiny", "en", 1, ["0880", "stereo", "slow_rate", "long"]),
    "beams": ("tiny", "en", 4, ["0920"]),
    "french": ("tiny", "fr", 1, ["0930"]),
    "short_window": ("tiny", "en", 1, ["0880"]),
    "base": ("base", "en", 1, ["0920"]),
}


def run(label: str, folder: Path) -> dict[str, Any]:
    size, language, beams, names = RUNS[label]
    source: Path | str = f"openai/whisper-{size}"
    if label == "short_window":
        source = write_short_window(ROOT / f"build/published/whisper-{size}", folder / label)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(source)
    window = model.config.max_source_positions * RATE // 50
    processor = transformers.WhisperProcessor.from_pretrained(f"openai/whisper-{size}")
    answers = {}
    for name in names:
        channels, rate = soundfile.read(write_recording(name, folder), dtype="float32", always_2d=True)
        samples = soxr.resample(channels.mean(axis=1), rate, RATE)
        tokens = []
        for start in range(0, len(samples), window):
            part = samples[start : start + window]
            features = processor.feature_extractor(part, sampling_rate=RATE, max_length=window, return_tensors="pt")
            tokens += model.generate(features.input_features, language=language, num_beams=beams)[0].tolist()
        answers[name] = {"text": processor.decode(tokens, skip_special_tokens=True).strip(), "tokens": tokens}
    return {"model": f"openai/whisper-{size}", "language": language, "beams": beams, "answers": answers}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        lines = [f'"{name}": {json.dumps(run(name, Path(folder)))}' for name in RUNS]
    text = ",\n".join([f'"transformers": "{transformers.__version__}"', *lines])
    (ROOT / "tests/data/whisper/expected.json").write_text(f"{{\n{text}\n}}\n")


if __name__ == "__main__":
    main()
