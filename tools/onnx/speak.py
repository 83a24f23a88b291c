"""Has Piper speak a sentence into a WAV file through pumice-onnx, and checks that pumice-whisper reads it back."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import wave
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download

REPOSITORY, VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SENTENCE = "The quick brown fox jumps over the lazy dog."
PHONEMES = "ðə kwˈɪk bɹˈaʊn fˈɑːks dʒˈʌmps ˌoʊvɚ ðə lˈeɪzi dˈɑːɡ."


def speak(program: Path, device: str, folder: Path) -> Path:
    config = json.loads(Path(hf_hub_download(REPOSITORY, VOICE + ".json")).read_text("utf-8"))
    ids = [number for symbol in "_".join(f"^{PHONEMES}$") for number in config["phoneme_id_map"][symbol]]
    scales = [config["inference"][name] for name in ("noise_scale", "length_scale", "noise_w")]
    inputs = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": np.array(scales, np.float32)}
    command = [str(program), f"{REPOSITORY}/{VOICE}", f"--device={device}", f"--output-dir={folder}"]
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
        command.append(f"--input={name}={folder / name}.npy")
    subprocess.run(command, check=True)
    path = folder / "sentence.wav"
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, config["audio"]["sample_rate"], 0, "NONE", ""))
        file.writeframes((np.load(folder / "output_0.npy") * 32767).astype("<i2").tobytes())
    return path


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=Path("build/bin"))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--keep", type=Path, help="leave sentence.wav in this folder")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        recording = speak(arguments.programs / "pumice-onnx", arguments.device, folder)
        command = [arguments.programs / "pumice-whisper", "--model=openai/whisper-tiny", "--language=en", recording]
        command.append(f"--device={arguments.device}")
        heard = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    passed = words(heard) == words(SENTENCE)
    print(f"{'ok  ' if passed else 'FAIL'} Piper said {SENTENCE!r}, and Whisper heard {heard!r}")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
