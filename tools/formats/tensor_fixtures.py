"""Writes tests/data/formats with NumPy and safetensors. Each array counts from 0 to 23 unless named otherwise."""

from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

DATA = Path(__file__).resolve().parents[2] / "tests/data/formats"
COUNT = np.arange(24).reshape(2, 3, 4)
TYPES = ["f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "b1", "c8"]


def main() -> None:
    DATA.mkdir(parents=True, exist_ok=True)
    typed = {name: COUNT.astype(name) for name in TYPES}
    shaped = {"scalar": np.array(7, "f4"), "vector": np.arange(24, dtype="f4"), "empty": np.zeros((0, 3), "f4")}
    save_file(typed | shaped, DATA / "all.safetensors", metadata={"note": "NaN [[ in a string"})
    ordered = {"big_endian": COUNT.astype(">f8"), "fortran": np.asfortranarray(COUNT.astype("f4"))}
    for name, array in (typed | shaped | ordered | {"structured": np.zeros(2, [("a", "f4")])}).items():
        np.save(DATA / f"{name}.npy", array)
    for version in (2, 3):
        with (DATA / f"version_{version}.npy").open("wb") as file:
            np.lib.format.write_array(file, typed["f4"], (version, 0))


if __name__ == "__main__":
    main()
