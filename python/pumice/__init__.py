"""Florence-2 and ONNX models on any Vulkan GPU, or on the CPU."""

from . import florence2, onnx
from ._core import version as __version__
from ._devices import DeviceInfo, devices
from ._errors import (
    DeviceError,
    Error,
    InvalidArgumentError,
    InvalidFileError,
    NetworkError,
    Notice,
    OutOfMemoryError,
    OverflowError,
    UnsupportedError,
)

__all__ = [
    "DeviceError",
    "DeviceInfo",
    "Error",
    "InvalidArgumentError",
    "InvalidFileError",
    "NetworkError",
    "Notice",
    "OutOfMemoryError",
    "OverflowError",
    "UnsupportedError",
    "__version__",
    "devices",
    "florence2",
    "onnx",
]
