"""A class for each kind of the library's errors."""


class Error(Exception):
    """What Pumice raises. The message names the cause."""


class InvalidArgumentError(Error, ValueError):
    """A wrong shape, dtype, name or option."""


class InvalidFileError(Error, OSError):
    """A file that is missing, unreadable or malformed."""


class UnsupportedError(Error):
    """Something valid, but beyond this build or this device."""


class OverflowError(UnsupportedError):
    """A value became infinite in f16. The same work succeeds with precision="f32"."""


class OutOfMemoryError(Error, MemoryError):
    """On the host or the device. Both still work."""


class DeviceError(Error):
    """The driver failed, or the device was lost."""


class NetworkError(Error, OSError):
    """A download failed."""


class Notice(UserWarning):
    """The work goes on, but perhaps not as its user expects."""
