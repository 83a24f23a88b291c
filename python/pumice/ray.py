"""Florence-2 as a stage of Ray Data. It needs `pip install 'pumice[ray]'`."""

import inspect
from typing import Any

import pyarrow as pa
import ray
from ray.data.block import BlockAccessor

from . import florence2
from ._errors import DeviceError, InvalidArgumentError
from ._paths import Path

__all__ = ["Florence2"]

_SOURCES = ("bytes", "image", "path")
_NUMBERS = pa.list_(pa.float32())
# Stated, since a batch with no boxes or no errors would otherwise get a schema of its own.
_COLUMNS = {
    "text": pa.string(),
    "truncated": pa.bool_(),
    "boxes": pa.list_(_NUMBERS),
    "quads": pa.list_(_NUMBERS),
    "polygons": pa.list_(pa.list_(_NUMBERS)),
    "labels": pa.list_(pa.string()),
    "scores": _NUMBERS,
    "notice": pa.string(),
    "error": pa.string(),
}


def _cell(result: florence2.Result, column: str) -> Any:
    if result.error:
        return str(result.error) if column == "error" else None
    return result.notice or None if column == "notice" else getattr(result, column)


class Florence2:
    """For `Dataset.map_batches`. Each actor opens the GPU that Ray gave it.

    It reads `column`, or else the first of "bytes", "image" and "path" that there is. It keeps every column, and adds
    those of the results, whose names start with `prefix`. A bad image gets an "error", and nulls in the rest.
    `settings` are those of `pumice.florence2.Model` and `pumice.florence2.Options`.
    """

    def __init__(
        self,
        model: Path = florence2.DEFAULT_MODEL,
        device: str = "auto",
        task: str | None = None,
        *,
        column: str | None = None,
        prefix: str = "",
        **settings: Any,
    ) -> None:
        for_model = settings.keys() & inspect.signature(florence2.Model).parameters.keys()
        self._model = florence2.Model(model, device, **{name: settings.pop(name) for name in for_model})
        self._task, self._options, self._column, self._prefix = task, settings, column, prefix
        # An actor that holds a GPU and works on the CPU would slow the job a hundredfold, unseen.
        if self._model.device.note and ray.is_initialized() and ray.get_gpu_ids():
            raise DeviceError(f"Ray gave this actor a GPU, which Pumice cannot open: {self._model.device.note}")

    def __call__(self, batch: Any) -> pa.Table:
        table = BlockAccessor.for_block(BlockAccessor.batch_to_block(batch)).to_arrow()
        names = table.column_names
        wanted = [self._column] if self._column else _SOURCES
        source = next((name for name in wanted if name in names), None)
        if source is None:
            raise InvalidArgumentError(f"there is no column {' or '.join(wanted)}, only {', '.join(names)}")
        if taken := [self._prefix + name for name in _COLUMNS if self._prefix + name in names]:
            raise InvalidArgumentError(f"the column '{taken[0]}' is there already: give the new ones a prefix")

        images = list(BlockAccessor.for_block(table).to_numpy(source))
        results = list(self._model.stream(images, self._task, keep_going=True, **self._options))
        for name, kind in _COLUMNS.items():
            table = table.append_column(self._prefix + name, pa.array([_cell(one, name) for one in results], kind))
        return table
