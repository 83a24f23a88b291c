#!/usr/bin/env python3
"""Times PyTorch on the workloads of `pumice-bench usleep`, and prints one JSON object a line.

It runs a tenth of a night and a whole one, with the signal on the device: in f32, and on a GPU in f16 too.
PyTorch's defaults apply, so cuDNN may round f32 operands to TF32. `peak_mb` is the most that the GPU's tensors held,
or on the CPU the process's resident memory.
"""

import argparse
import resource
import sys
from functools import partial
from pathlib import Path

import torch
from peer_timing import median_ms, report

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tools/ops"))
from usleep_model import EPOCH_SAMPLES, seeded_model

NIGHT_EPOCHS = 960


def time_usleep(device: str, precision: str, epochs: int) -> None:
    on_gpu = device == "cuda"
    dtype = torch.float16 if precision == "f16" else torch.float32
    signal = torch.empty(1, 2, epochs * EPOCH_SAMPLES, device=device, dtype=dtype).uniform_(-1, 1)
    score = partial(seeded_model().to(device, dtype), signal)
    assert score().isfinite().all()
    if on_gpu:  # cuDNN's search for algorithms does not count.
        torch.cuda.reset_peak_memory_stats()
    ms = median_ms(score, on_gpu, 9 if on_gpu else 3, warm_ups=1)
    peak = torch.cuda.max_memory_allocated() if on_gpu else 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    report(f"usleep {precision} {list(signal.shape)}", "stock", ms, peak_mb=round(peak / 1e6))


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda" if torch.cuda.is_available() else "cpu")
    device = parser.parse_args().device
    torch.backends.cudnn.benchmark = True
    for precision in ("f32", "f16") if device == "cuda" else ("f32",):
        for epochs in (NIGHT_EPOCHS // 10, NIGHT_EPOCHS):
            time_usleep(device, precision, epochs)


if __name__ == "__main__":
    main()
