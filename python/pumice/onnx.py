"""ONNX models over NumPy arrays."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._devices import open_device
from ._errors import InvalidArgumentError
from ._paths import Path, path_bytes

__all__ = ["Session", "TensorInfo"]

_DTYPES: dict[str, np.dtype[Any]] = {
    f"{kind}{8 * size}": np.dtype(f"{kind}{size}")
    for kind, sizes in (("i", (1, 2, 4, 8)), ("u", (1, 2, 4, 8)), ("f", (2, 4, 8)))
    for size in sizes
} | {"bool": np.dtype(bool), "bf16": np.dtype("f4")}
# The library holds these in another type.
_HELD_AS = {"f64": "f32", "i16": "i32", "u16": "i32", "u32": "i64", "u64": "i64"}


@dataclass(frozen=True)
class TensorInfo:
    """What the file declares, with None for what it does not. A size that varies is its name, which may be empty."""

    name: str
    dtype: np.dtype[Any] | None
    shape: list[int | str] | None


def _tensor(name: str, value: ArrayLike) -> _core.Tensor:
    array = np.asarray(value)
    given = "bool" if array.dtype.kind == "b" else f"{array.dtype.kind}{8 * array.itemsize}"
    if given not in _DTYPES:
        raise InvalidArgumentError(f"input '{name}' is {array.dtype}, but must be numbers or bools")
    if given == "u64" and array.max(initial=0) >= 2**63:
        raise InvalidArgumentError(f"input '{name}' has a value of 2^63 or more, and is held in 64 signed bits")
    held = _HELD_AS.get(given, given)
    dense = np.ascontiguousarray(array, _DTYPES[held])
    return _core.copy_tensor(held, array.shape, dense.reshape(-1).view(np.uint8))


class Session:
    """Runs a model on inputs of any shape, and compiles for each new one. Threads take turns.

    `model` is a path or a file's bytes. Sessions with one `seed` draw the same random numbers.
    """

    def __init__(
        self,
        model: Path | bytes,
        device: str = "auto",
        precision: str = "f32",
        *,
        seed: int = 0,
        threads: int = 0,
        tier: str = "auto",
    ) -> None:
        opened, self.device = open_device(device, threads, tier)
        source = model if isinstance(model, bytes) else path_bytes(model)
        self._session = _core.open_session(source, not isinstance(model, bytes), opened, precision, seed)
        self._turn = threading.Lock()
        self.inputs = [TensorInfo(name, _DTYPES.get(kind), shape) for name, kind, shape in self._session.inputs()]
        self.outputs = [TensorInfo(name, _DTYPES.get(kind), shape) for name, kind, shape in self._session.outputs()]

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        """The outputs in the model's order and types. An input of another type is converted, if that loses nothing."""
        tensors = [(name, _tensor(name, value)) for name, value in inputs.items()]
        with self._turn:
            outputs = self._session.run(tensors)
        return {
            name: np.frombuffer(data, _DTYPES[held]).reshape(shape).astype(_DTYPES[declared], copy=False)
            for name, declared, held, shape, data in outputs
        }
