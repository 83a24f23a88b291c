#!/usr/bin/env python3
"""Times a published voice on sentences of new lengths, in Pumice and in ONNX Runtime on the CPU.

"onnx new shapes" is the time to load the model and speak every sentence, and "onnx same shape" the last one again.
The sentences are seeded random phonemes. Piper's noise scales are 0, so that both speak at the same length.
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import save_file

FILES = {
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"),
}

Inputs = dict[str, NDArray[Any]]


def sentence(voice: str, phonemes: int, random: np.random.Generator) -> Inputs:
    if voice == "kokoro":
        ids = np.pad(random.integers(43, 69, (1, phonemes)), ((0, 0), (1, 1)))
        style = 0.1 * random.standard_normal((1, 256), np.float32)
        return {"input_ids": ids, "style": style, "speed": np.ones(1, np.float32)}
    # Piper marks the start and the end, and takes a 0 between any two symbols.
    ids = np.zeros((1, 2 * phonemes + 3), np.int64)
    ids[0, ::2] = [1, *random.integers(14, 39, phonemes), 2]
    return {"input": ids, "input_lengths": np.array([ids.size]), "scales": np.array([0, 1, 0], np.float32)}


def report(workload: str, peer: str, **figures: object) -> None:
    print(json.dumps({"workload": workload, "peer": peer, **figures}), flush=True)


def time_onnxruntime(folder: Path, sentences: list[Inputs], threads: int) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    start = time.perf_counter()
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"])
    load_ms = 1000 * (time.perf_counter() - start)
    entries = sum(session.run(None, inputs)[0].size for inputs in sentences)
    ms = 1000 * (time.perf_counter() - start)
    report("onnx new shapes", "onnxruntime", ms=round(ms, 1), load_ms=round(load_ms, 1), output_entries=entries)
    times = []
    for _ in range(3):
        start = time.perf_counter()
        session.run(None, sentences[-1])
        times.append(1000 * (time.perf_counter() - start))
    report("onnx same shape", "onnxruntime", ms=round(statistics.median(times), 1))


def watch_memory(command: list[str]) -> None:
    """Prints the most resident memory in each fifth of the command's time."""
    sizes = []
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            sizes += re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
            time.sleep(0.1)
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    fifths = np.array_split(np.array(sizes, np.int64), 5)
    report("onnx memory", "pumice", resident_mb=[round(fifth.max() * 1024 / 1e6) for fifth in fifths])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("voice", choices=FILES)
    parser.add_argument("--program", default="build/bin/pumice-bench")
    parser.add_argument("--device", default="cpu", help="for Pumice")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--sentences", type=int, default=50)
    parser.add_argument("--phonemes", type=int, nargs=2, default=[40, 89], help="in the shortest and the longest")
    parser.add_argument("--memory", action="store_true", help="watch Pumice's memory, and leave the peer out")
    parser.add_argument("--keep", type=Path, help="leave the model and the inputs in this folder")
    arguments = parser.parse_args()

    random = np.random.default_rng(0)
    shortest, longest = arguments.phonemes
    lengths = random.permutation(np.linspace(shortest, longest, arguments.sentences).round().astype(int))
    sentences = [sentence(arguments.voice, length, random) for length in lengths]
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "model.onnx").unlink(missing_ok=True)
        (folder / "model.onnx").symlink_to(hf_hub_download(*FILES[arguments.voice]))
        tensors = {f"{run:06}/{name}": array for run, inputs in enumerate(sentences) for name, array in inputs.items()}
        save_file(tensors, folder / "inputs.safetensors")
        command = [arguments.program, "onnx", f"--model={folder}", f"--device={arguments.device}"]
        command.append(f"--threads={arguments.threads}")
        if arguments.memory:
            watch_memory(command)
        else:
            subprocess.run(command, check=True)
            time_onnxruntime(folder, sentences, arguments.threads)


if __name__ == "__main__":
    main()
