"""Runs three published networks through pumice-onnx and ONNX Runtime in f32, and compares answers and speed."""

import argparse
import logging
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import torchvision
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.torch import load_file

TOLERANCE = 1e-4

Array = NDArray[Any]


@dataclass
class Workload:
    name: str
    model: Path
    inputs: dict[str, Array]
    cut_flags: list[str]
    peer_model: Path


def extract(source: Path, inputs: list[str], outputs: list[str], target: Path) -> Path:
    """Cuts a model for ONNX Runtime, which cannot do that itself."""
    model = onnx.load(source)
    declared = {value.name for value in [*model.graph.input, *model.graph.output, *model.graph.value_info]}
    for name in {*inputs, *outputs} - declared:
        model.graph.value_info.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    onnx.save(onnx.utils.Extractor(model).extract_model(inputs, outputs), target)
    return target


def piper_vocoder(folder: Path) -> Workload:
    """The voice's generator, on the latent frames that its own text encoder gives."""
    path = Path(hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"))
    graph = onnx.load(path).graph
    latent = next(node.input[0] for node in graph.node if "dec.conv_pre.weight" in node.input)
    phonemes = np.random.default_rng(0).integers(14, 60, (1, 64))
    text = {"input": phonemes, "input_lengths": np.array([64]), "scales": np.array([0, 1, 0], np.float32)}
    encoder = extract(path, list(text), [latent], folder / "piper_encoder.onnx")
    frames = onnxruntime.InferenceSession(encoder).run(None, text)[0]
    vocoder = extract(path, [latent], ["output"], folder / "piper_vocoder.onnx")
    name = f"Piper vocoder, {frames.shape[2]} frames"
    return Workload(name, path, {latent: frames}, ["--from", latent, "--to", "output"], vocoder)


def resnet18(folder: Path) -> Workload:
    """timm's weights in torchvision's network, which has the same layers and names."""
    network = torchvision.models.resnet18().eval()
    network.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    path = folder / "resnet18.onnx"
    example = (torch.zeros(2, 3, 224, 224),)
    torch.onnx.export(network, example, path, input_names=["image"], dynamic_shapes=({0: "batch"},), verbose=False)
    image = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    return Workload("ResNet-18, 224 x 224", path, {"image": image}, [], path)


def minilm(_: Path) -> Workload:
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    mask = (np.arange(128) < np.array([[128], [77]])).astype(np.int64)
    tokens = np.random.default_rng(0).integers(1000, 30000, mask.shape) * mask
    inputs = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}
    return Workload("all-MiniLM-L6-v2, 2 x 128 tokens", path, inputs, [], path)


def run_peer(workload: Workload, arguments: argparse.Namespace) -> tuple[Array, float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    session = onnxruntime.InferenceSession(workload.peer_model, options, providers=["CPUExecutionProvider"])
    output = session.run(None, workload.inputs)[0]
    times = []
    for _ in range(arguments.runs):
        start = time.perf_counter()
        session.run(None, workload.inputs)
        times.append(1000 * (time.perf_counter() - start))
    return output, statistics.median(times)


def run_pumice(workload: Workload, arguments: argparse.Namespace, folder: Path) -> tuple[Array, float]:
    command = [arguments.binary, str(workload.model), *workload.cut_flags, "--output-dir", str(folder)]
    command += ["--device", arguments.device, "--precision", "f32"]
    command += ["--threads", str(arguments.threads), "--time", str(arguments.runs)]
    for index, (name, array) in enumerate(workload.inputs.items()):
        path = folder / f"input_{index}.npy"
        np.save(path, array)
        command += ["--input", f"{name}={path}"]
    report = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return np.load(folder / "output_0.npy"), float(re.findall(r"([0-9.]+) ms", report)[0])


def relative_error(actual: Array, expected: Array) -> float:
    """The larger of the errors in the 2-norm and in the maximum norm."""
    if actual.shape != expected.shape:
        return float("inf")
    difference, reference = (actual - expected).ravel(), expected.ravel()
    return max(float(np.linalg.norm(difference, p) / np.linalg.norm(reference, p)) for p in (2, np.inf))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", default="build/bin/pumice-onnx")
    parser.add_argument("--device", default="cpu", help="for Pumice; ONNX Runtime runs on the CPU")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--keep", type=Path, help="leave the models, inputs and outputs in this folder")
    arguments = parser.parse_args()

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for prepare in (piper_vocoder, resnet18, minilm):
            folder = (arguments.keep or Path(scratch)) / prepare.__name__
            folder.mkdir(parents=True, exist_ok=True)
            workload = prepare(folder)
            expected, peer_ms = run_peer(workload, arguments)
            actual, our_ms = run_pumice(workload, arguments, folder)
            error = relative_error(actual, expected)
            passed &= error <= TOLERANCE
            print(
                f"{'ok  ' if error <= TOLERANCE else 'FAIL'} {workload.name}: relative error {error:.1e}; "
                f"Pumice ({arguments.device}) {our_ms:.1f} ms, ONNX Runtime (cpu) {peer_ms:.1f} ms, "
                f"{peer_ms / our_ms:.2f} times its speed",
                flush=True,
            )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
