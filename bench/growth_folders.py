"""Times pumice-florence2 on a folder of one and ten times the size, and prints one JSON object a workload.

Linear work takes at most ten times as long, since the start-up is paid once; quadratic work up to a hundred times.
Every image is called cover.png, each in a folder of its own, so under --draw all want the same picture.
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
IMAGE = ROOT / "tests/data/florence2/scenes/empty.png"
# A small input and a short answer keep the model's share low.
MODEL = ["--model", str(ROOT / "assets/miniature"), "--device", "cpu", "--size", "32x32", "--max-tokens", "2"]


def time_folder(program: Path, size: int, repeats: int, folder: Path) -> dict[str, float]:
    albums = [f"albums/{i:06}" for i in range(size)]
    for album in albums:
        (folder / album).mkdir(parents=True)
        (folder / album / "cover.png").write_bytes(IMAGE.read_bytes())

    def run(arguments: list[str], done: int, done_before: int) -> float:
        start = time.perf_counter()
        result = subprocess.run([program, *MODEL, *arguments], cwd=folder, capture_output=True, text=True, check=True)
        ms = 1000 * (time.perf_counter() - start)
        assert re.search(rf"(?m)^{done} done, 0 failed, {done_before} done before", result.stderr), result.stderr
        return ms

    def median(arguments: Callable[[int], list[str]], done: int, done_before: int) -> float:
        return statistics.median(run(arguments(i), done, done_before) for i in range(repeats))

    def job(number: int) -> list[str]:
        return ["--output", f"{number}.jsonl", "--draw", f"drawn{number}", *albums]

    # Names are given out before sharding, so a shard with no images does that work alone.
    empty_shard = ["--shard", f"{size}/{size + 1}"]
    times = {
        "name sidecars": median(lambda _: [*empty_shard, "--sidecar", "--recursive", "albums"], 0, 0),
        "name pictures": median(lambda _: [*empty_shard, "--draw", "unused", *albums], 0, 0),
        "answer and draw": median(job, size, 0),
        "resume": median(job, 0, size),
    }
    assert len(list((folder / "drawn0").iterdir())) == size
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/pumice-florence2")
    parser.add_argument("--size", type=int, default=200, help="images in the smaller folder")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        small, large = (
            time_folder(arguments.program.resolve(), size, arguments.repeats, Path(folder, str(size)))
            for size in [arguments.size, 10 * arguments.size]
        )
    for name, ms in small.items():
        figures = {"ms": round(ms, 1), "ms_at_ten_times": round(large[name], 1), "growth": round(large[name] / ms, 1)}
        print(json.dumps({"workload": f"growth folders {name}", "peer": "pumice", **figures}))


if __name__ == "__main__":
    main()
