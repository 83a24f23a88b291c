import warnings
from dataclasses import dataclass

from . import _core
from ._errors import Notice


@dataclass(frozen=True)
class DeviceInfo:
    id: str
    """What `device` takes: "cpu", "vulkan:0"."""
    description: str
    is_gpu: bool
    precision: str
    """What "auto" means here: "f32" or "f16"."""
    tiers: list[str]
    """Vulkan's ways to multiply matrices, slowest first: "portable", and "khr" and "nv" on tensor cores."""
    tier: str | None
    memory_bytes: int
    note: str
    """Why "auto" passed over the GPUs, if it did."""


def devices() -> list[DeviceInfo]:
    return [DeviceInfo(**fields) for fields in _core.list_devices()]


def open_device(name: str, threads: int, tier: str) -> tuple[_core.Device, DeviceInfo]:
    device = _core.open_device(name, threads, tier)
    info = DeviceInfo(**device.info())
    if info.note:
        warnings.warn(f"running on the CPU: {info.note}", Notice, stacklevel=3)
    return device, info
