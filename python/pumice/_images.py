"""Turns paths, bytes, PIL images and arrays into the library's images."""

import os
import struct
import zlib
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import InvalidArgumentError
from ._paths import Path, path_bytes


class HasArrayInterface(Protocol):
    """A PIL image is one."""

    @property
    def __array_interface__(self) -> Any: ...


ImageLike = Path | bytes | bytearray | memoryview | NDArray[Any] | HasArrayInterface
FILES = (str, os.PathLike, bytes, bytearray, memoryview)


def array_of_pil(image: Any) -> NDArray[Any]:
    if image.mode in ("I", "F"):
        raise InvalidArgumentError(f"a PIL image of mode {image.mode} has no fixed range: scale it to 8 bits first")
    if image.mode.startswith("I;16"):
        return np.asarray(image)  # Pillow would clip it.
    has_alpha = "transparency" in image.info or not {"A", "a"}.isdisjoint(image.getbands()) and image.mode != "LAB"
    mode = "RGBA" if has_alpha else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))


def array_of(image: Any) -> NDArray[Any]:
    """[height, width, channels]"""
    if hasattr(image, "getbands"):
        array = array_of_pil(image)
    elif hasattr(image, "__array_interface__") or hasattr(image, "__array__"):
        array = np.asarray(image)
    else:
        raise InvalidArgumentError(f"an image is a path, bytes, a PIL image or an array, not {type(image).__name__}")
    if array.dtype.kind != "u" or array.dtype.itemsize > 2:
        raise InvalidArgumentError(f"an image's array must be uint8 or uint16, not {array.dtype}")
    if array.size == 0 or not (array.ndim == 2 or array.ndim == 3 and array.shape[2] <= 4):
        raise InvalidArgumentError(
            f"an image's array must be [height, width] or [height, width, 1 to 4], not {list(array.shape)}"
        )
    return np.atleast_3d(array)


def is_rgb(array: NDArray[Any]) -> bool:
    return array.dtype == np.uint8 and array.shape[2] == 3


def stored_png(array: NDArray[Any]) -> bytes:
    """So that alpha and 16-bit samples are treated exactly as a file's are, notices included."""

    def chunk(name: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(data, zlib.crc32(name)))

    height, width, channels = array.shape
    samples = np.ascontiguousarray(array, array.dtype.newbyteorder(">")).reshape(height, -1).view(np.uint8)
    rows = np.pad(samples, ((0, 0), (1, 0)))  # Each starts with its filter: none.
    colour_type = (0, 4, 2, 6)[channels - 1]
    header = struct.pack(">IIBBBBB", width, height, 8 * array.itemsize, colour_type, 0, 0, 0)
    data = zlib.compress(rows.tobytes(), level=0)
    pieces = [chunk(b"IDAT", data[start : start + 2**20]) for start in range(0, len(data), 2**20)]
    return b"".join([b"\x89PNG\r\n\x1a\n", chunk(b"IHDR", header), *pieces, chunk(b"IEND", b"")])


@dataclass(frozen=True)
class Reader:
    background: tuple[int, int, int] | None = None
    max_pixels: int = 200_000_000

    def __post_init__(self) -> None:
        colour = self.background
        if colour is not None and (len(colour) != 3 or not all(sample in range(256) for sample in colour)):
            raise InvalidArgumentError(f"background is {colour!r}, but must be (red, green, blue), from 0 to 255")

    def read(self, image: ImageLike) -> tuple[_core.Image, str]:
        """A copy of the pixels, and why much of the picture is lost in them, if it is."""
        if isinstance(image, str | os.PathLike):
            loaded, notice = _core.load_image(path_bytes(image), self.max_pixels, self.background)
            return loaded, notice and f"{os.fsdecode(image)}: {notice}"
        if isinstance(image, bytes | bytearray | memoryview):
            return _core.decode_image(bytes(image), self.max_pixels, self.background)
        array = array_of(image)
        if is_rgb(array):
            return _core.copy_pixels(np.ascontiguousarray(array)), ""
        return _core.decode_image(stored_png(array), array.size, self.background)
