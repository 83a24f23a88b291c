"""Runs published networks through pumice-onnx and, in f32, ONNX Runtime, and compares answers and speed."""

import argparse
import logging
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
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
from PIL import Image
from safetensors.torch import load_file

TOLERANCES = {"f32": 1e-4, "f16": 1e-2}
PHOTOGRAPH = Path(__file__).resolve().parents[2] / "assets/astronaut.jpg"
PIPER_LATENT = "/Mul_7_output_0"

Array = NDArray[Any]


@dataclass
class Workload:
    name: str
    model: Path
    inputs: dict[str, Array]
    cut_flags: list[str]
    peer_model: Path
    # The model magnifies rounding, so that ONNX Runtime's own answer moves past the tolerance when it does not
    # optimise. Pumice's may be three times as far off as that, and parts of the model are checked strictly.
    magnifies_rounding: bool = False
    arrange: Callable[[list[Array]], list[Array]] = list


def extract(source: Path, inputs: list[str], outputs: list[str], target: Path) -> Path:
    """Cuts a model for ONNX Runtime, which cannot do that itself."""
    model = onnx.load(source)
    declared = {value.name for value in [*model.graph.input, *model.graph.output, *model.graph.value_info]}
    for name in {*inputs, *outputs} - declared:
        model.graph.value_info.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    onnx.save(onnx.utils.Extractor(model).extract_model(inputs, outputs), target)
    return target


def part(name: str, path: Path, inputs: dict[str, Array], outputs: list[str], folder: Path) -> Workload:
    """The model from these tensors to those."""
    own_inputs = {value.name for value in onnx.load(path).graph.input}
    flags = [f"--from={tensor}" for tensor in inputs if tensor not in own_inputs] + [f"--to={y}" for y in outputs]
    return Workload(name, path, inputs, flags, extract(path, list(inputs), outputs, folder / "part.onnx"))


def peer_outputs(workload: Workload) -> list[Array]:
    """With no optimisation of the graph."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return list(onnxruntime.InferenceSession(workload.peer_model, options).run(None, workload.inputs))


def piper(_: Path) -> Workload:
    """With its noise scales at 0."""
    path = Path(hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"))
    phonemes = np.random.default_rng(0).integers(14, 60, (1, 64))
    text = {"input": phonemes, "input_lengths": np.array([64]), "scales": np.array([0, 1, 0], np.float32)}
    return Workload("Piper, 64 phonemes", path, text, [], path, magnifies_rounding=True)


def piper_front(folder: Path) -> Workload:
    whole = piper(folder)
    return part("Piper, up to its vocoder", whole.model, whole.inputs, [PIPER_LATENT], folder)


def piper_vocoder(folder: Path) -> Workload:
    """The voice's generator, on the latent frames that its own text encoder gives."""
    front = piper_front(folder)
    frames = peer_outputs(front)[0]
    return part(f"Piper vocoder, {frames.shape[2]} frames", front.model, {PIPER_LATENT: frames}, ["output"], folder)


# Kokoro takes the sine of a running sum of its pitch, and then the angles of that signal's faintest bins. Rounding
# decides those angles, so no two runtimes agree on them. The model is checked on either side, and so is its STFT.
KOKORO_SOURCE, KOKORO_SPECTRUM, KOKORO_PHASES = (
    f"/decoder/decoder/generator/{node}_output_0" for node in ("Reshape_3", "STFT", "Concat_3")
)


def kokoro(folder: Path, outputs: list[str]) -> Workload:
    path = Path(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"))
    random = np.random.default_rng(0)
    ids = np.pad(random.integers(43, 69, (1, 12)), ((0, 0), (1, 1)))
    style = 0.1 * random.standard_normal((1, 256), np.float32)
    inputs = {"input_ids": ids, "style": style, "speed": np.ones(1, np.float32)}
    return part("Kokoro, up to its phase features", path, inputs, outputs, folder)


def kokoro_front(folder: Path) -> Workload:
    """To the pitch curve, and the features that enter the generator."""
    return kokoro(folder, ["/decoder/decoder/Unsqueeze_output_0", "/decoder/decoder/generator/LeakyRelu_output_0"])


def kokoro_stft(folder: Path) -> Workload:
    front = kokoro(folder, [KOKORO_SOURCE])
    return part("Kokoro's STFT", front.model, {KOKORO_SOURCE: peer_outputs(front)[0]}, [KOKORO_SPECTRUM], folder)


def kokoro_back(folder: Path) -> Workload:
    front = kokoro(folder, [KOKORO_PHASES])
    inputs = front.inputs | {KOKORO_PHASES: peer_outputs(front)[0]}
    return part("Kokoro, given its phase features", front.model, inputs, ["waveform"], folder)


def by_label_and_place(outputs: list[Array]) -> list[Array]:
    """Rounding may swap two detections whose scores all but tie. The scores are also compared as they came."""
    boxes, scores, labels = outputs
    order = np.lexsort((boxes.sum(axis=1), labels))
    return [boxes[order], scores[order], labels[order], scores]


def ssdlite(folder: Path) -> Workload:
    """torchvision's detector with its suppression. Its weights are not on the hub, so they are seeded."""
    torch.manual_seed(0)
    network = torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights=None, weights_backbone=None)
    images = torch.rand(2, 3, 320, 320)
    # Without statistics that fit, the signal fades and every score is the same.
    for norm in (layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)):
        norm.momentum = 1.0
    with torch.no_grad():
        network.head(list(network.backbone(2 * images - 1).values()))
    path = folder / "ssdlite.onnx"
    torch.onnx.export(network.eval(), ([images[0]],), path, input_names=["image"], opset_version=17, dynamo=False)
    return Workload("SSDlite, 320 x 320", path, {"image": images[0].numpy()}, [], path, arrange=by_label_and_place)


def resnet18(folder: Path) -> Workload:
    """timm's weights in torchvision's network, which has the same layers and names."""
    network = torchvision.models.resnet18().eval()
    network.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    path = folder / "resnet18.onnx"
    example = (torch.zeros(2, 3, 224, 224),)
    torch.onnx.export(network, example, path, input_names=["image"], dynamic_shapes=({0: "batch"},), verbose=False)
    image = torchvision.models.ResNet18_Weights.DEFAULT.transforms()(Image.open(PHOTOGRAPH))[None].numpy()
    return Workload("ResNet-18, 224 x 224", path, {"image": image}, [], path)


def minilm(_: Path) -> Workload:
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    mask = (np.arange(128) < np.array([[128], [77]])).astype(np.int64)
    tokens = np.random.default_rng(0).integers(1000, 30000, mask.shape) * mask
    inputs = {"input_ids": tokens, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}
    return Workload("all-MiniLM-L6-v2, 2 x 128 tokens", path, inputs, [], path)


def minilm_quantized(folder: Path) -> Workload:
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"))
    return Workload("all-MiniLM-L6-v2, quantised", path, minilm(folder).inputs, [], path, magnifies_rounding=True)


def minilm_quantized_layer(folder: Path) -> Workload:
    whole = minilm_quantized(folder)
    layer = "/encoder/layer.0"
    start, end = f"{layer}/intermediate/intermediate_act_fn/Mul_1_output_0", f"{layer}/output/dense/Add_output_0"
    hidden = peer_outputs(part("", whole.model, whole.inputs, [start], folder))[0]
    return part("all-MiniLM-L6-v2, one quantised layer", whole.model, {start: hidden}, [end], folder)


PREPARERS: list[Callable[[Path], Workload]] = [piper, piper_front, piper_vocoder]
PREPARERS += [kokoro_front, kokoro_stft, kokoro_back]
PREPARERS += [resnet18, ssdlite, minilm, minilm_quantized, minilm_quantized_layer]


def run_peer(workload: Workload, arguments: argparse.Namespace) -> tuple[list[Array], float]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = arguments.threads
    session = onnxruntime.InferenceSession(workload.peer_model, options, providers=["CPUExecutionProvider"])
    outputs = session.run(None, workload.inputs)
    times = []
    for _ in range(arguments.runs):
        start = time.perf_counter()
        session.run(None, workload.inputs)
        times.append(1000 * (time.perf_counter() - start))
    return outputs, statistics.median(times)


def run_pumice(workload: Workload, arguments: argparse.Namespace, folder: Path) -> tuple[list[Array], float]:
    command = [arguments.binary, str(workload.model), *workload.cut_flags, "--output-dir", str(folder)]
    command += ["--device", arguments.device, "--precision", arguments.precision]
    command += ["--threads", str(arguments.threads), "--time", str(arguments.runs)]
    for index, (name, array) in enumerate(workload.inputs.items()):
        path = folder / f"input_{index}.npy"
        np.save(path, array)
        command += ["--input", f"{name}={path}"]
    report = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    outputs = [np.load(folder / f"{stem}.npy") for stem in re.findall(r"^output_\d+", report, re.MULTILINE)]
    return outputs, float(re.findall(r"([0-9.]+) ms", report)[0])


def relative_error(actual: Array, expected: Array) -> float:
    """The larger of the errors in the 2-norm and in the maximum norm."""
    if actual.shape != expected.shape:
        return float("inf")
    difference, reference = (actual - expected).ravel(), expected.ravel()
    return max(float(np.linalg.norm(difference, p) / np.linalg.norm(reference, p)) for p in (2, np.inf))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[prepare.__name__ for prepare in PREPARERS])
    parser.add_argument("--binary", default="build/bin/pumice-onnx")
    parser.add_argument("--device", default="cpu", help="for Pumice; ONNX Runtime runs on the CPU")
    parser.add_argument("--precision", choices=TOLERANCES, default="f32", help="for Pumice")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--keep", type=Path, help="leave the models, inputs and outputs in this folder")
    arguments = parser.parse_args()

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", torch.jit.TracerWarning)
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        for prepare in PREPARERS:
            if arguments.only and prepare.__name__ not in arguments.only:
                continue
            folder = (arguments.keep or Path(scratch)) / prepare.__name__
            folder.mkdir(parents=True, exist_ok=True)
            workload = prepare(folder)
            expected, peer_ms = run_peer(workload, arguments)
            actual, our_ms = run_pumice(workload, arguments, folder)
            pairs = zip(workload.arrange(actual), workload.arrange(expected), strict=True)
            error = float(np.max([relative_error(*pair) for pair in pairs]))
            spread = relative_error(peer_outputs(workload)[0], expected[0]) if workload.magnifies_rounding else 0
            is_close = error <= max(TOLERANCES[arguments.precision], 3 * spread)
            passed &= is_close
            own = f" (ONNX Runtime against itself: {spread:.1e})" if workload.magnifies_rounding else ""
            print(
                f"{'ok  ' if is_close else 'FAIL'} {workload.name}: relative error {error:.1e}{own}; "
                f"Pumice ({arguments.device}) {our_ms:.1f} ms, ONNX Runtime (cpu) {peer_ms:.1f} ms, "
                f"{peer_ms / our_ms:.2f} times its speed",
                flush=True,
            )
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
