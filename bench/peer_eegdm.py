#!/usr/bin/env python3
"""Times PyTorch on the workloads of `pumice-bench eegdm`, and prints one JSON object a line.

On a GPU the backbone runs in f16 with its transforms in f32: "stock" launches each op, and "tuned" replays a CUDA
graph. The filters' spectra are found beforehand. On the CPU it runs in f32.
"""

import argparse
import sys
from pathlib import Path

import torch
from peer_timing import as_cuda_graph, median_ms, report
from safetensors.torch import save_file

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools/ops"))
import seeded
from eegdm_model import Backbone, seeded_model

STEP = 25


def time_backbone(backbone: Backbone, signal: torch.Tensor, expected: torch.Tensor) -> None:
    result = torch.zeros_like(signal)

    def predict() -> None:
        result.copy_(backbone(signal, STEP))

    peers = {"stock": predict, "tuned": as_cuda_graph(predict)} if signal.is_cuda else {"stock": predict}
    for peer, work in peers.items():
        result.zero_()
        ms = median_ms(work, signal.is_cuda, 9 if signal.is_cuda else 1, warm_ups=int(signal.is_cuda))
        error = float((result - expected).abs().max() / expected.abs().max())
        assert error < 2e-2, error
        report(f"eegdm predict batch={len(signal)}", peer, ms, largest_error=error)


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--batch", type=int, action="append", help="repeatable (default 1 and 16)")
    parser.add_argument("--reference", help="write the f32 predictions here, for pumice-bench's flag of this name")
    options = parser.parse_args()
    batches = options.batch or [1, 16]
    signals = seeded.tensor([max(batches), 22, 1000], 1).to(options.device)
    backbone = seeded_model().extractor.model.to(options.device)
    expected = backbone(signals, STEP)
    if options.reference:
        save_file({"prediction": expected.cpu().contiguous()}, options.reference)
    dtype = torch.float16 if signals.is_cuda else torch.float32
    backbone.to(dtype)  # The spectra stay as they were found, from the f32 weights.
    for batch in batches:
        time_backbone(backbone, signals[:batch].to(dtype), expected[:batch])


if __name__ == "__main__":
    main()
