"""Writes the forms of PNG, BMP and TIFF that Pillow reads but cannot write."""

import itertools
import struct
import zlib

import numpy as np

ADAM7_PASSES = [(0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)]


def png_chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png_raw_profile(exif: bytes) -> bytes:
    """EXIF as ImageMagick stores it."""
    text = f"\nexif\n{len(exif):8}\n" + exif.hex("\n", -12) + "\n"
    return png_chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(text.encode()))


def png(samples: np.ndarray, colour_type: int, interlaced: bool = False, after_pixels: bytes = b"") -> bytes:
    height, width = samples.shape[:2]
    stored = samples.astype(samples.dtype.newbyteorder(">"))
    passes = [stored[y::dy, x::dx] for x, y, dx, dy in ADAM7_PASSES] if interlaced else [stored]
    rows = b"".join(b"\0" + row.tobytes() for part in passes for row in part)
    header = struct.pack(">IIBBBBB", width, height, 8 * samples.itemsize, colour_type, 0, 0, interlaced)
    chunks = [png_chunk(b"IHDR", header), png_chunk(b"IDAT", zlib.compress(rows)), after_pixels]
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunks) + png_chunk(b"IEND", b"")


def bmp_file(header: bytes, data: bytes) -> bytes:
    offset = 14 + len(header)
    return b"BM" + struct.pack("<III", offset + len(data), 0, offset) + header + data


def bmp(width: int, height: int, bits: int, compression: int, table: bytes, data: bytes) -> bytes:
    """`table` is the palette or the masks."""
    colours = len(table) // 4 if bits <= 8 else 0
    header = struct.pack("<IiiHHIIiiII", 40, width, height, 1, bits, compression, len(data), 0, 0, colours, 0)
    return bmp_file(header + table, data)


def bmp_with_alpha(rgba: np.ndarray) -> bytes:
    """With the version 4 header, which has a mask for alpha."""
    height, width = rgba.shape[:2]
    header = struct.pack("<IiiHHIIiiII", 108, width, height, 1, 32, 3, rgba.size, 0, 0, 0, 0)
    masks = struct.pack("<4I", 255 << 16, 255 << 8, 255, 255 << 24)
    return bmp_file(header + masks + bytes(52), rgba[::-1, :, [2, 1, 0, 3]].tobytes())


def padded_rows(rows: np.ndarray) -> bytes:
    return b"".join(row.tobytes() + b"\0" * (-row.nbytes % 4) for row in rows)


def nibbles(values: np.ndarray) -> np.ndarray:
    """Two values a byte along the last axis, whose length is even."""
    return values[..., ::2] << 4 | values[..., 1::2]


def bmp_runs(indices: np.ndarray, bits: int) -> bytes:
    """Each row is six literal pixels, then runs."""
    data = b""
    for row in indices:
        literal = (row[:6] if bits == 8 else nibbles(row[:6])).tobytes()
        data += b"\0\6" + literal + b"\0" * (len(literal) % 2)
        for value, run in itertools.groupby(row[6:].tolist()):
            data += bytes([len(list(run)), value if bits == 8 else value * 17])
        data += b"\0\0"
    return data + b"\0\1"


def tiff(samples: np.ndarray, tags: dict[int, list[int]], planar: bool = False, tile: int = 0) -> bytes:
    """Big-endian and deflated, in tiles or else one strip a plane."""
    height, width, channels = samples.shape
    stored = samples.astype(samples.dtype.newbyteorder(">"))
    blocks = [stored[..., c : c + 1] for c in range(channels)] if planar else [stored]
    tags = {256: [width], 257: [height], 258: [8 * samples.itemsize] * channels, 259: [8], 277: [channels], **tags}
    tags[284] = [2 if planar else 1]
    if tile:
        tags[322] = tags[323] = [tile]
        padded = [np.pad(plane, [(0, -height % tile), (0, -width % tile), (0, 0)]) for plane in blocks]
        corners = list(itertools.product(range(0, height, tile), range(0, width, tile)))
        blocks = [plane[y : y + tile, x : x + tile] for plane in padded for y, x in corners]
    deflated = [zlib.compress(block.tobytes()) for block in blocks]
    sizes = [len(block) for block in deflated]
    tags[324 if tile else 273] = list(itertools.accumulate([8, *sizes[:-1]]))
    tags[325 if tile else 279] = sizes

    body = b"".join(deflated) + b"\0" * (sum(sizes) % 2)
    directory = struct.pack(">H", len(tags))
    for tag, values in sorted(tags.items()):
        packed = struct.pack(f">{len(values)}H", *values)
        if len(packed) > 4:
            packed, body = struct.pack(">I", 8 + len(body)), body + packed
        directory += struct.pack(">HHI4s", tag, 3, len(values), packed)
    return b"MM\0*" + struct.pack(">I", 8 + len(body)) + body + directory + bytes(4)
