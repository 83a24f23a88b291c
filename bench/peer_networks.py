#!/usr/bin/env python3
"""Times one network of networks.py on a GPU in f16, and prints one JSON object for each peer.

  pumice   pumice-onnx on the exported file, with its data left on the device
  tuned    PyTorch, channels-last, under torch.compile and replayed as a CUDA graph, with its data left on the device
  ncnn     ncnn's Vulkan backend, from host memory to host memory (packages ncnn and pnnx)
  webgpu   ONNX Runtime's WebGPU provider, likewise (package onnxruntime-ep-webgpu)

Each answer is compared with PyTorch's in f32. Compare the last two with Pumice's `host_ms`.
"""

import argparse
import contextlib
import copy
import re
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from networks import WORKLOADS, build
from peer_timing import as_cuda_graph, median_ms, report
from torch import Tensor, nn

PEERS = ["pumice", "tuned", "ncnn", "webgpu"]
REPEATS = 100
Timing = tuple[dict[str, float], np.ndarray]


def export(network: nn.Module, x: Tensor, file: Path) -> None:
    torch.onnx.export(network, (x,), file, input_names=["x"], opset_version=17, dynamo=False)


def time_pumice(network: nn.Module, x: Tensor, stem: Path, program: str) -> Timing:
    model, sample = stem.with_suffix(".onnx"), stem.with_suffix(".npy")
    export(network, x, model)
    np.save(sample, x.cpu().numpy())
    flags = ["--device=vulkan", f"--input=x={sample}", f"--output-dir={stem}", f"--time={5 * REPEATS}"]
    printed = subprocess.run([program, *flags, model], check=True, stdout=subprocess.PIPE, text=True).stdout
    times = map(float, re.findall(r"([\d.]+) ms", printed))
    return dict(zip(["ms", "host_ms"], times, strict=False)), np.load(stem / "output_0.npy")


def time_tuned(network: nn.Module, x: Tensor) -> Timing:
    layout = torch.channels_last if x.dim() == 4 else torch.preserve_format
    half = copy.deepcopy(network).to(dtype=torch.float16, memory_format=layout)
    compiled, x = torch.compile(half), x.to(dtype=torch.float16, memory_format=layout)
    return {"ms": median_ms(as_cuda_graph(lambda: compiled(x)), True, REPEATS, REPEATS)}, compiled(x).cpu().numpy()


def time_from_host(infer: Callable[[], np.ndarray]) -> Timing:
    return {"ms": median_ms(infer, False, REPEATS // 5)}, infer()


def time_ncnn(network: nn.Module, x: Tensor, stem: Path) -> Timing:
    import ncnn
    import pnnx

    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    stem.mkdir(exist_ok=True)
    with contextlib.chdir(stem):
        pnnx.export(copy.deepcopy(network).cpu(), "model.pt", x.cpu(), check_trace=False)
        net.load_param("model.ncnn.param")
        net.load_model("model.ncnn.bin")
    batch = x.cpu().numpy()

    def infer_one(item: np.ndarray) -> np.ndarray:  # ncnn has no batches.
        with net.create_extractor() as extractor:
            extractor.input(net.input_names()[0], ncnn.Mat(item))
            return np.array(extractor.extract(net.output_names()[0])[1])

    return time_from_host(lambda: np.array([infer_one(item) for item in batch]))


def time_webgpu(network: nn.Module, x: Tensor, stem: Path) -> Timing:
    import onnxruntime
    import onnxruntime_ep_webgpu as provider

    model = stem.with_suffix(".f16.onnx")
    export(copy.deepcopy(network).half(), x.half(), model)
    onnxruntime.register_execution_provider_library("webgpu", provider.get_library_path())
    gpu = next(device for device in onnxruntime.get_ep_devices() if device.ep_name == provider.get_ep_name())
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices([gpu], {})
    session, inputs = onnxruntime.InferenceSession(model, options), {"x": x.half().cpu().numpy()}
    return time_from_host(lambda: session.run(None, inputs)[0])


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("network", choices=WORKLOADS)
    parser.add_argument("--peers", nargs="+", default=PEERS[:2], choices=PEERS)
    parser.add_argument("--program", default="build/bin/pumice-onnx")
    parser.add_argument("--folder", type=Path, default=Path("build/networks"), help="for the exported files")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    stem = arguments.folder.resolve() / arguments.network

    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = True, False
    network, x = build(arguments.network, "cuda")
    expected = network(x).cpu().numpy().ravel()
    peers: dict[str, Callable[[], Timing]] = {
        "pumice": lambda: time_pumice(network, x, stem, arguments.program),
        "tuned": lambda: time_tuned(network, x),
        "ncnn": lambda: time_ncnn(network, x, stem),
        "webgpu": lambda: time_webgpu(network, x, stem),
    }
    for peer in arguments.peers:
        times, answer = peers[peer]()
        error = np.linalg.norm(answer.ravel() - expected) / np.linalg.norm(expected)
        report(arguments.network, peer, **times, relative_error=float(error))


if __name__ == "__main__":
    main()
