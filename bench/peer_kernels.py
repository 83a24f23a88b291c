#!/usr/bin/env python3
"""Times PyTorch on the workloads of `pumice-bench kernels`, and prints one JSON object a line.

A time is a tenth of ten calls, which a GPU replays as one CUDA graph.

  stock    the function from torch.nn.functional
  compile  the cross-entropy fused by torch.compile, on a GPU
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from peer_timing import as_cuda_graph, median_ms, report
from torch import Tensor
from torch.nn import functional

CALLS = 10


class Kernels:
    def __init__(self, device: str) -> None:
        self.device = device
        self.on_gpu = torch.device(device).type == "cuda"
        self.batch = 16 if self.on_gpu else 1

    def _random(self, *shape: int) -> Tensor:
        return torch.empty(shape, device=self.device).uniform_(-1, 1)

    def _time(self, workload: str, op: Callable[..., Tensor], *operands: Tensor, peer: str = "stock") -> None:
        def calls() -> None:
            for _ in range(CALLS):
                op(*operands)

        traffic = op(*operands).nbytes + sum(operand.nbytes for operand in operands)
        ms = (median_ms(as_cuda_graph(calls), True, 9) if self.on_gpu else median_ms(calls, False, 2)) / CALLS
        report(workload, peer, ms, gb_per_s=round(traffic / ms / 1e6, 1))

    def copy(self) -> None:
        x = self._random(self.batch << 24)
        self._time(f"copy f32 {list(x.shape)}", torch.empty_like(x).copy_, x)

    def cross_entropy(self, rows: int, classes: int, fuse: bool) -> None:
        def loss(logits: Tensor, targets: Tensor) -> Tensor:
            return functional.cross_entropy(logits, targets, reduction="none")

        shape = [self.batch * rows, classes]
        workload = f"softmax_cross_entropy f32 {shape}"
        operands = 4 * self._random(*shape), self._random(*shape).softmax(-1)
        self._time(workload, loss, *operands)
        if fuse and self.on_gpu:
            self._time(workload, torch.compile(loss, dynamic=False), *operands, peer="compile")

    def conv_transpose(self, length: int, weight_shape: list[int], stride: int) -> None:
        dtype = torch.float16 if self.on_gpu else torch.float32
        x, weight = self._random(self.batch, weight_shape[0], length).to(dtype), self._random(*weight_shape).to(dtype)
        op = partial(functional.conv_transpose1d, stride=stride, padding=(weight_shape[2] - stride) // 2)
        self._time(f"conv_transpose1d {dtype} x={list(x.shape)} w={weight_shape} stride={stride}", op, x, weight)

    def interpolate(self, samples: int, length: int) -> None:
        x = self._random(self.batch, 16, samples)
        op = partial(functional.interpolate, size=length, mode="linear", align_corners=True)
        self._time(f"interpolate1d f32 {list(x.shape)} to {length}", op, x)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile, which is slow to start")
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    kernels = Kernels(args.device)
    kernels.copy()
    for rows, classes in ((512, 51289), (16384, 1000), (262144, 5)):
        kernels.cross_entropy(rows, classes, not args.no_compile)
    kernels.conv_transpose(1024, [512, 256, 16], 8)
    kernels.conv_transpose(65536, [128, 64, 4], 2)
    kernels.interpolate(460800, 921600)


if __name__ == "__main__":
    main()
