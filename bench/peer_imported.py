#!/usr/bin/env python3
"""Times vision networks on the CPU in f32: pumice-onnx and ONNX Runtime in turn, on the same exported files.

The weights are random, which does not change the work. It fails if the answers differ.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

TOLERANCE = 1e-4
# torchvision's names, but for transformers' DETR, and the side of the image.
NETWORKS = {
    "resnet18": 224,
    "mobilenet_v3_small": 224,
    "mobilenet_v3_large": 224,
    "deeplabv3_mobilenet_v3_large": 520,
    "deeplabv3_resnet50": 256,
    "detr": 480,
}


def export(name: str, image: Any, path: Path) -> None:
    import torch
    import torchvision

    torch.manual_seed(0)
    if name == "detr":
        from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

        network = DetrForObjectDetection(DetrConfig(backbone_config=ResNetConfig(out_features=["stage4"])))
    else:
        network = torchvision.models.get_model(name, **({"weights_backbone": None} if "deeplab" in name else {}))

    class FirstOutput(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            result = self.network(pixels)
            return result if isinstance(result, torch.Tensor) else next(iter(result.values()))

    # Without statistics of their own, random layers shrink the signal until every answer is the last bias.
    pixels = torch.from_numpy(image)
    for layer_name, layer in network.named_modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            # At full strength, ResNet-50's random branches amplify any runtime's rounding past the tolerance.
            if layer_name.endswith("bn3"):
                torch.nn.init.constant_(layer.weight, 0.2)
    with torch.no_grad():
        FirstOutput().train()(torch.cat([pixels, torch.rand_like(pixels)]))
    torch.onnx.export(FirstOutput().eval(), (pixels,), path, input_names=["image"], opset_version=17, dynamo=False)


def compare(name: str, args: argparse.Namespace, folder: Path) -> bool:
    model, image_file = folder / f"{name}.onnx", folder / f"{name}.npy"
    image = np.random.default_rng(0).standard_normal((1, 3, NETWORKS[name], NETWORKS[name]), np.float32)
    np.save(image_file, image)
    if not model.exists():
        export(name, image, model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # Or its idle workers would slow Pumice's.
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    session.run(None, {"image": image})  # The second run is the first to use its memory plan.
    (expected,) = session.run(None, {"image": image})

    command = [args.binary, model, "--device", "cpu", "--precision", "f32", "--threads", str(args.threads)]
    command += ["--input", f"image={image_file}", "--output-dir", folder, "--time", str(args.runs)]
    ours, theirs = [], []
    for _ in range(args.rounds):
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        ours.append(float(re.findall(r"([0-9.]+) ms", printed)[-1]))
        seconds = timeit.repeat(lambda: session.run(None, {"image": image}), number=1, repeat=args.runs)
        theirs.append(1000 * statistics.median(seconds))
    error = float(np.linalg.norm(np.load(folder / "output_0.npy") - expected) / np.linalg.norm(expected))
    ms, peer_ms = statistics.median(ours), statistics.median(theirs)
    figures = {"ms": round(ms, 2), "peer_ms": round(peer_ms, 2), "ratio": round(peer_ms / ms, 2), "error": error}
    print(json.dumps({"workload": name, "peer": "onnxruntime", **figures}), flush=True)
    return error <= TOLERANCE


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--networks", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--binary", default="build/bin/pumice-onnx")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--runs", type=int, default=9, help="in each round")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--exports", type=Path, metavar="DIR", help="keep the ONNX files here, and reuse them")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = args.exports or Path(temporary)
        folder.mkdir(parents=True, exist_ok=True)
        agree = [compare(name, args, folder) for name in args.networks]
    return 0 if all(agree) else 1


if __name__ == "__main__":
    sys.exit(main())
