import os

from ._errors import InvalidArgumentError

Path = str | os.PathLike[str]


def path_bytes(path: Path | None) -> bytes:
    """As the library takes a path; empty for None."""
    encoded = b"" if path is None else os.fsencode(path)
    if b"\0" in encoded:
        raise InvalidArgumentError(f"the path {path!r} has a null character")
    return encoded
