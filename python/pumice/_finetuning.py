import warnings
from collections.abc import Callable
from dataclasses import dataclass

from . import _core
from ._devices import open_device
from ._errors import Notice
from ._images import Reader
from ._paths import Path, path_bytes


@dataclass(frozen=True)
class FinetuneStep:
    """One change of the adapter. Counts start at 1, and a loss is the mean cross-entropy of the answers' tokens."""

    step: int
    steps: int
    """Of the whole run."""
    epoch: int
    loss: float
    validation_loss: float | None
    """After the last step of an epoch, if the dataset has `valid/`."""


def finetune(
    model: Path,
    data: Path,
    output: Path,
    *,
    device: str = "auto",
    precision: str = "auto",
    prompt: str = "",
    targets: str = "text",
    rank: int = 8,
    alpha: float = 8,
    rslora: bool = False,
    batch: int = 4,
    accumulate: int = 1,
    epochs: int = 10,
    learning_rate: float = 1e-4,
    seed: int = 0,
    tokenizer: Path | None = None,
    image_size: tuple[int, int] | None = None,
    background: tuple[int, int, int] | None = None,
    max_pixels: int = Reader.max_pixels,
    threads: int = 0,
    tier: str = "auto",
    on_step: Callable[[FinetuneStep], object] | None = None,
) -> list[FinetuneStep]:
    """Trains a LoRA adapter on the folder `data`, as pumice-finetune does, and returns every step of the run.

    `Model` takes `output` as its `lora`. Ctrl-C, or an exception from `on_step`, saves the run and ends it. The same
    call then goes on from there.
    """
    settings = {
        "data": path_bytes(data),
        "output": path_bytes(output),
        "precision": precision,
        "prompt": prompt,
        "targets": targets,
        "rank": rank,
        "alpha": alpha,
        "rslora": rslora,
        "batch": batch,
        "accumulate": accumulate,
        "epochs": epochs,
        "learning_rate": learning_rate,
        "seed": seed,
        "tokenizer": path_bytes(tokenizer),
        "image_size": image_size,
        "background": background,
        "max_pixels": max_pixels,
    }
    steps = _core.finetune(
        path_bytes(model),
        open_device(device, threads, tier)[0],
        settings,
        lambda fields: on_step and on_step(FinetuneStep(*fields)),
        lambda notice: warnings.warn(notice, Notice, stacklevel=3),
    )
    return [FinetuneStep(*fields) for fields in steps]
