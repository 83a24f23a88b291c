"""Recorded speech for the tests, the fixture and the benchmark, in several forms.

It is a LibriVox volunteer's reading of Sense and Sensibility, from Debian's pocketsphinx-testdata (BSD-2-Clause).
"""

import struct
import wave
from pathlib import Path

SPEECH = Path("/usr/share/pocketsphinx/test/data/librivox")
RATE = 16000
CLIPS = ["0870", "0880", "0890", "0920", "0930"]


def clip(name: str) -> list[int]:
    with wave.open(str(SPEECH / f"sense_and_sensibility_01_austen_64kb-{name}.wav")) as file:
        return list(struct.unpack(f"<{file.getnframes()}h", file.readframes(file.getnframes())))


def passage() -> list[int]:
    return [sample for name in CLIPS for sample in clip(name)]


def at_rate(samples: list[int], rate: int) -> list[int]:
    """By linear interpolation."""
    positions = (divmod(i * RATE, rate) for i in range((len(samples) - 1) * rate // RATE))
    return [(samples[at] * (rate - part) + samples[at + 1] * part) // rate for at, part in positions]


def write_wav(path: Path, rate: int, *channels: list[int]) -> None:
    interleaved = [sample for frame in zip(*channels) for sample in frame]  # noqa: B905 (Python 3.9)
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, rate, 0, "NONE", ""))
        file.writeframes(struct.pack(f"<{len(interleaved)}h", *interleaved))


def write_recording(name: str, folder: Path) -> Path:
    path = folder / f"{name}.wav"
    if name == "stereo":  # Each channel has one of two sentences.
        left, right = at_rate(clip("0880"), 44100), at_rate(clip("0930"), 44100)
        write_wav(path, 44100, left + [0] * len(right), [0] * len(left) + right)
    elif name == "slow_rate":
        write_wav(path, 11127, at_rate(clip("0890"), 11127))
    elif name == "long":  # The second window starts inside a sentence.
        write_wav(path, 22050, at_rate(clip("0880") + [0] * (24 * RATE) + clip("0870"), 22050))
    else:
        write_wav(path, RATE, passage() if name == "passage" else clip(name))
    return path
