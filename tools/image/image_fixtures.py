"""Writes tests/data/image/images, with checksums of what Pillow makes of each file and of resized noise.

It also writes tests/data/image/misleading: files whose plain RGB pixels are not the picture that a person sees.
"""

import io
import struct
import zlib
from pathlib import Path
from typing import Any

import image_writers as writers
import numpy as np
from PIL import Image, ImageOps

DATA = Path(__file__).resolve().parents[2] / "tests/data/image"
WIDTH, HEIGHT = 22, 19
RANDOM = np.random.default_rng(0)
WORDS = RANDOM.integers(0, 65536, (HEIGHT, WIDTH, 4), dtype=np.uint16)
BYTES = (WORDS >> 8).astype(np.uint8)
RGBA = Image.fromarray(BYTES)
RGB = RGBA.convert("RGB")
CMYK = Image.frombytes("CMYK", RGB.size, BYTES.tobytes())
XMP = b'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="8"/></x:xmpmeta>'
BACKGROUND = (10, 120, 250)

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
        "interlaced_alpha": writers.png(BYTES, 6, interlaced=True),
        "transparent_colour": saved(RGB, "PNG", transparency=RGB.getpixel((3, 4))),
        "turned_alpha": saved(RGBA, "PNG", exif=exif(6)),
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
        # The encoder crops the first frame to what is not transparent.
        "animated_inset": saved(RGBA.crop((-4, -6, 18, 13)), "WEBP", save_all=True, append_images=[RGBA]),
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
        "alpha": writers.bmp_with_alpha(BYTES),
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
        "tiled_planar_alpha": writers.tiff(BYTES, {262: [2], 338: [2]}, planar=True, tile=16),
    }


def misleading() -> dict[str, bytes]:
    ink = np.zeros((HEIGHT, WIDTH, 4), np.uint8)
    ink[4:15, 8:12, 3] = 255
    faint, white, with_logo, cut_out = ink.copy(), ink.copy(), ink.copy(), ink.copy()
    faint[..., 3] //= 3
    white[..., :3] = 255
    with_logo[4:8, 14:20] = (255, 0, 0, 255)
    cut_out[4:15, 8:12, :3] = BYTES[4:15, 8:12, :3] | 64
    words, preview = WORDS[:8, :8, 0], BYTES[:4, :4, :3]
    canon = saved(Image.fromarray(preview[..., 0]), "TIFF")
    return {
        "ink.png": saved(Image.fromarray(ink), "PNG"),
        "ink.webp": saved(Image.fromarray(ink), "WEBP"),
        "ink.tif": writers.tiff(ink, {262: [2], 338: [2]}),
        "ink.bmp": writers.bmp_with_alpha(ink),
        "ink_16.png": writers.png(ink.astype(np.uint16) * 257, 6),
        "ink_palette.png": saved(Image.fromarray(ink).quantize(2), "PNG"),
        "ink_faint.png": saved(Image.fromarray(faint), "PNG"),
        "ink_white.png": saved(Image.fromarray(white), "PNG"),
        "ink_with_logo.png": saved(Image.fromarray(with_logo), "PNG"),
        "cut_out.png": saved(Image.fromarray(cut_out), "PNG"),
        "black.png": saved(Image.new("RGBA", (4, 4), "black"), "PNG"),
        "12_bits.png": writers.png(words >> 4, 0),
        "14_bits.tif": saved(Image.fromarray(words >> 2), "TIFF"),
        "12_bits_offset.png": writers.png((words >> 4) + 31744, 0),
        "unit_float.tif": saved(Image.fromarray((words / 65535).astype(np.float32)), "TIFF"),
        "wide_float.tif": saved(Image.fromarray(words.astype(np.float32)), "TIFF"),
        "adobe.dng": writers.tiff(preview, {262: [2], 50706: [1, 4, 0, 0]}),
        "nikon.nef": saved(Image.fromarray(preview), "TIFF", tiffinfo={254: 1, 330: 8}),
        # Canon's mark lies between the header and the directory.
        "canon.cr2": b"II*\0\x10\0\0\0CR\2\0" + bytes(4) + canon[8:],
    }


def upright_rgb(data: bytes, background: tuple[int, int, int] | None = None) -> Image.Image:
    image = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    if image.mode.startswith("I;16"):  # Pillow would clip these, though it scales 16-bit colour
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if background:
        image = Image.alpha_composite(Image.new("RGBA", image.size, background), image.convert("RGBA"))
    return image.convert("RGB")


def noise(width: int, height: int) -> Image.Image:
    """The same as `noise` in tests/image/image_test.cpp."""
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
    for listing, background in [("decoded.txt", None), ("flattened.txt", BACKGROUND)]:
        lines = [f"{name} {describe(upright_rgb(data, background))}" for name, data in files.items()]
        (DATA / listing).write_text("".join(lines))
    (DATA / "misleading").mkdir(exist_ok=True)
    for name, data in misleading().items():
        (DATA / "misleading" / name).write_bytes(data)
    resized = [f"{w} {h} {describe(noise(w, h).resize((x, y), Image.Resampling.BICUBIC))}" for w, h, x, y in RESIZES]
    (DATA / "resized.txt").write_text("".join(resized))


if __name__ == "__main__":
    main()
