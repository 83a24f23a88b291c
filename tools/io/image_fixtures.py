"""Writes tests/data/io/images, with checksums of what Pillow makes of each file and of resized noise."""

import io
import struct
import zlib
from pathlib import Path
from typing import Any

import image_writers as writers
import numpy as np
from PIL import Image, ImageOps

DATA = Path(__file__).resolve().parents[2] / "tests/data/io"
WIDTH, HEIGHT = 22, 19
RANDOM = np.random.default_rng(0)
WORDS = RANDOM.integers(0, 65536, (HEIGHT, WIDTH, 4), dtype=np.uint16)
BYTES = (WORDS >> 8).astype(np.uint8)
RGBA = Image.fromarray(BYTES)
RGB = RGBA.convert("RGB")
CMYK = Image.frombytes("CMYK", RGB.size, BYTES.tobytes())
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="8"/></x:xmpmeta>'

RESIZES = [
    (640, 480, 768, 768),
    (1633, 1225, 768, 768),
    (64, 64, 192, 192),
    (100, 37, 100, 64),
    (37, 100, 64, 100),
    (1, 1, 5, 7),
    (301, 203, 1, 1),
    (33, 31, 32, 33),
    (3, 300, 7, 50),  # the tallest whose width goes first
    (3, 301, 7, 50),
    (3, 301, 7, 400),
    (5000, 2, 11, 3),
]


def saved(image: Image.Image, file_format: str, **options: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, file_format, **options)
    return buffer.getvalue()


def exif(orientation: int, order: str = "<") -> bytes:
    tags = Image.Exif()
    tags.endian = order
    tags[0x0112] = orientation
    return tags.tobytes()


def jpegs() -> dict[str, bytes]:
    inks = saved(CMYK, "JPEG")
    transform = inks.index(b"Adobe") + 11
    files = {
        "baseline": saved(RGB, "JPEG"),
        "full_chroma": saved(RGB, "JPEG", subsampling=0),
        "progressive": saved(RGB, "JPEG", progressive=True),
        "restarts": saved(RGB, "JPEG", restart_marker_blocks=1),
        "grey": saved(RGB.convert("L"), "JPEG"),
        "cmyk": inks,
        "ycck": inks[:transform] + b"\2" + inks[transform + 1 :],
        "xmp_turned": saved(RGB, "JPEG", xmp=XMP),
        "bad_exif": saved(RGB, "JPEG", exif=b"Exif\0\0II*\0\xff\xff\xff\x7f"),
    }
    return files | {f"turned_{n}": saved(RGB, "JPEG", exif=exif(n, "<>"[n % 2])) for n in range(2, 10)}


def pngs() -> dict[str, bytes]:
    files = {mode.lower(): saved(RGBA.convert(mode), "PNG") for mode in ["RGB", "RGBA", "L", "LA", "1"]}
    return files | {
        "palette": saved(RGB.quantize(200), "PNG"),
        "palette_4_bits_transparent": saved(RGB.quantize(13), "PNG", bits=4, transparency=2),
        "grey_16": writers.png(WORDS[..., 0], 0),
        "rgb_16": writers.png(WORDS[..., :3], 2),
        "rgba_16": writers.png(WORDS, 6),
        "interlaced": writers.png(BYTES[..., :3], 2, interlaced=True),
        "turned": saved(RGB, "PNG", exif=exif(6)),
        "turned_late": writers.png(BYTES[..., :3], 2, after_pixels=writers.png_chunk(b"eXIf", exif(3)[6:])),
        "turned_by_imagemagick": writers.png(BYTES[..., :3], 2, after_pixels=writers.png_raw_profile(exif(6))),
    }


def webps() -> dict[str, bytes]:
    return {
        "lossy": saved(RGB, "WEBP"),
        "lossless": saved(RGB, "WEBP", lossless=True),
        "alpha": saved(RGBA, "WEBP"),
        "turned": saved(RGB, "WEBP", exif=exif(8)),
        "animated": saved(RGB, "WEBP", save_all=True, append_images=[ImageOps.flip(RGB)]),
    }


def bmps() -> dict[str, bytes]:
    palette = BYTES[0, :16].tobytes()
    indices = BYTES[..., 0] // 100 * 7
    words, colours = writers.padded_rows(WORDS[..., 0]), writers.padded_rows(BYTES[..., :3])
    files = {mode.lower(): saved(RGBA.convert(mode), "BMP") for mode in ["RGB", "RGBA", "L", "1"]}
    return files | {
        "palette": saved(RGB.quantize(200), "BMP"),
        "palette_4_bits": writers.bmp(WIDTH, HEIGHT, 4, 0, palette, writers.padded_rows(writers.nibbles(indices))),
        "runs_8": writers.bmp(WIDTH, HEIGHT, 8, 1, palette, writers.bmp_runs(indices, 8)),
        "runs_4": writers.bmp(WIDTH, HEIGHT, 4, 2, palette, writers.bmp_runs(indices, 4)),
        "555": writers.bmp(WIDTH, HEIGHT, 16, 0, b"", words),
        "565": writers.bmp(WIDTH, HEIGHT, 16, 3, struct.pack("<3I", 0xF800, 0x7E0, 0x1F), words),
        "masked_32": writers.bmp(
            WIDTH, HEIGHT, 32, 3, struct.pack("<3I", 255 << 24, 255 << 16, 255 << 8), RGBA.tobytes()
        ),
        "top_down": writers.bmp(WIDTH, -HEIGHT, 24, 0, b"", colours),
        "os2": writers.bmp_file(struct.pack("<I4H", 12, WIDTH, HEIGHT, 1, 24), colours),
    }


def tiffs() -> dict[str, bytes]:
    files = {mode.lower(): saved(RGBA.convert(mode), "TIFF") for mode in ["RGB", "RGBA", "L", "LA"]}
    return files | {
        "lzw_strips": saved(RGB, "TIFF", compression="tiff_lzw", strip_size=300),
        "fax": saved(RGB.convert("1"), "TIFF", compression="group4"),
        "jpeg": saved(RGB.convert("YCbCr"), "TIFF", compression="jpeg"),
        "ycbcr": saved(RGB.convert("YCbCr"), "TIFF", compression="packbits"),
        "palette": saved(RGB.quantize(200), "TIFF"),
        "cmyk": saved(CMYK, "TIFF"),
        "float": saved(Image.fromarray(WORDS[..., 0].astype(np.float32) / 200 - 20), "TIFF"),
        "big": saved(RGB, "TIFF", big_tiff=True),
        "turned": saved(RGB, "TIFF", tiffinfo={0x0112: 6}),
        "grey_16": saved(Image.fromarray(WORDS[..., 0]), "TIFF"),
        "rgb_16": writers.tiff(WORDS[..., :3], {262: [2]}),
        "white_is_zero": writers.tiff(BYTES[..., :1], {262: [0]}),
        "premultiplied": writers.tiff(BYTES, {262: [2], 338: [1]}),
        "planar": writers.tiff(BYTES[..., :3], {262: [2]}, planar=True),
        "tiled": writers.tiff(BYTES[..., :3], {262: [2]}, tile=16),
    }


def upright_rgb(data: bytes) -> Image.Image:
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    if image.mode.startswith("I;16"):  # Pillow would clip these, though it scales 16-bit colour
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return image.convert("RGB")


def noise(width: int, height: int) -> Image.Image:
    """The same as `noise` in tests/io/image_test.cpp."""
    index = np.arange(width * height * 3, dtype=np.uint32)
    return Image.frombytes("RGB", (width, height), (index * index * 2654435761 >> 24).astype(np.uint8).tobytes())


def describe(image: Image.Image) -> str:
    return f"{image.width} {image.height} {zlib.crc32(image.tobytes())}\n"


def main() -> None:
    (DATA / "images").mkdir(parents=True, exist_ok=True)
    formats = {"jpg": jpegs(), "png": pngs(), "webp": webps(), "bmp": bmps(), "tif": tiffs()}
    files = {f"{name}.{suffix}": data for suffix, group in formats.items() for name, data in group.items()}
    for name, data in files.items():
        (DATA / "images" / name).write_bytes(data)
    (DATA / "decoded.txt").write_text("".join(f"{name} {describe(upright_rgb(data))}" for name, data in files.items()))
    resized = [f"{w} {h} {describe(noise(w, h).resize((x, y), Image.Resampling.BICUBIC))}" for w, h, x, y in RESIZES]
    (DATA / "resized.txt").write_text("".join(resized))


if __name__ == "__main__":
    main()
