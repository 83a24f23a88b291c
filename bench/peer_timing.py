"""What the PyTorch peers share: timing, CUDA graphs and the output format."""

import json
import statistics
import time
from collections.abc import Callable

import torch

Work = Callable[[], object]


def median_ms(work: Work, on_gpu: bool, repeats: int, warm_ups: int = 2) -> float:
    """The wall time of one call, to the end of its work on the device."""
    marks = [time.perf_counter()]
    for _ in range(warm_ups + repeats):
        work()
        if on_gpu:
            torch.cuda.synchronize()
        marks.append(time.perf_counter())
    return 1000 * statistics.median(marks[i + 1] - marks[i] for i in range(warm_ups, len(marks) - 1))


def as_cuda_graph(work: Work) -> Work:
    side_stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(side_stream):  # compiling and autotuning cannot happen during capture
        work()
        work()
        work()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        work()
    return graph.replay


def report(workload: str, peer: str, ms: float, **figures: object) -> None:
    print(json.dumps({"workload": workload, "peer": peer, "ms": round(ms, 4), **figures}), flush=True)
