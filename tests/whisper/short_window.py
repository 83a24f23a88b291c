"""A copy of a checkpoint that hears 5 s at once: its encoder keeps the first 250 of its 1,500 positions.

Every other weight is unchanged, and a software Vulkan driver needs a fraction of the time for it.
"""

import json
import shutil
import struct
from pathlib import Path

SECONDS = 5
POSITIONS = 50 * SECONDS
TABLE = "model.encoder.embed_positions.weight"


def write_short_window(original: Path, folder: Path) -> Path:
    shutil.copytree(original, folder, ignore=shutil.ignore_patterns("*.safetensors"))
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    (folder / "config.json").write_text(json.dumps(config | {"max_source_positions": POSITIONS}), encoding="utf-8")

    stored = memoryview((original / "model.safetensors").read_bytes())
    data_start = 8 + struct.unpack("<Q", stored[:8])[0]
    header = json.loads(bytes(stored[8:data_start]))
    parts, size = [], 0
    for name in sorted(header.keys() - {"__metadata__"}):
        entry = header[name]
        begin, end = entry["data_offsets"]
        if name == TABLE:
            end = begin + (end - begin) // entry["shape"][0] * POSITIONS
            entry["shape"][0] = POSITIONS
        parts.append(stored[data_start + begin : data_start + end])
        entry["data_offsets"] = [size, size + end - begin]
        size += end - begin
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    (folder / "model.safetensors").write_bytes(b"".join([struct.pack("<Q", len(text)), text, *parts]))
    return folder
