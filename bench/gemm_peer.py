#!/usr/bin/env python3
"""Times PyTorch's f32 matrix products on the CPU, on the shapes of `pumice-bench gemm`. Prints one JSON object a line.

blas    torch.mm into a standing result, through the BLAS that PyTorch was built with
onednn  oneDNN's inner product, with the weights already packed
"""

import argparse
import json
import statistics
import timeit
from collections.abc import Callable

import torch

SIZES = ((2048, 2048, 2048), (2304, 2048, 512), (2304, 512, 2048), (36864, 512, 128), (640, 3072, 768))


def peers(x: torch.Tensor, weight: torch.Tensor) -> dict[str, Callable[[], torch.Tensor]]:
    out = x.new_empty(len(x), len(weight))
    found: dict[str, Callable[[], torch.Tensor]] = {"blas": lambda: torch.mm(x, weight.T, out=out)}
    if torch.backends.mkldnn.is_available():
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, len(x))
        found["onednn"] = lambda: torch.ops.mkldnn._linear_pointwise(x, packed, None, "none", [], "")
    return found


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--repeats", type=int, default=7)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    for m, n, k in SIZES:
        x, weight = torch.rand(m, k) * 2 - 1, torch.rand(n, k) * 2 - 1
        expected = (x[:8].double() @ weight.double().T).float()
        for peer, multiply in peers(x, weight).items():
            torch.testing.assert_close(multiply()[:8], expected, rtol=1e-4, atol=1e-3)
            ms = 1000 * statistics.median(timeit.repeat(multiply, number=1, repeat=args.repeats))
            figures = {"ms": round(ms, 3), "gflops": round(2e-6 * m * n * k / ms, 1)}
            print(json.dumps({"workload": f"gemm {m}x{n}x{k}", "peer": peer, **figures}), flush=True)


if __name__ == "__main__":
    main()
