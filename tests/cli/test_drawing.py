import os
import struct
import zlib
from pathlib import Path

from harness import FIXTURES, MISLEADING, CliTest, golden, records


def predicted(kind: int, left: int, above: int, corner: int) -> int:
    """What PNG's five filters add to a byte."""
    if kind < 4:
        return [0, left, above, (left + above) // 2][kind]
    return min([left, above, corner], key=lambda value: abs(left + above - corner - value))


def read_png(path: Path) -> list[list[bytes]]:
    """The pixels of an 8-bit RGB file, by row and column."""
    data, deflated, at = path.read_bytes(), b"", 8
    width, height = struct.unpack_from(">II", data, 16)
    while at < len(data):
        length, name = struct.unpack_from(">I4s", data, at)
        deflated += data[at + 8 : at + 8 + length] if name == b"IDAT" else b""
        at += length + 12
    filtered, stride = zlib.decompress(deflated), 3 * width + 1
    rows = [bytearray(3 + 3 * width)]
    for y in range(height):
        kind, row = filtered[y * stride], bytearray(3) + filtered[y * stride + 1 : (y + 1) * stride]
        for i in range(3, len(row)):
            row[i] = (row[i] + predicted(kind, row[i - 3], rows[-1][i], rows[-1][i - 3])) % 256
        rows.append(row)
    return [[bytes(row[i : i + 3]) for i in range(3, len(row), 3)] for row in rows[1:]]


class Drawing(CliTest):
    def draw(self, *flags: str, scene: str = "crowded") -> list[list[bytes]]:
        self.florence2(*flags, "--draw", "drawn", self.add("a.png", scene))
        return read_png(self.folder / "drawn/a.png")

    def test_boxes_are_outlined_and_labelled(self) -> None:
        before, after = read_png(FIXTURES / "scenes/crowded.png"), self.draw("--task", "detect")
        self.assertEqual((len(after), len(after[0])), (200, 300))
        for x1, y1, x2, y2 in golden("crowded", "<OD>")["bboxes"]:
            x, y = (x1 + x2) // 2, (y1 + y2) // 2
            self.assertEqual(after[y][x], before[y][x])
            self.assertNotEqual(after[y][x2], before[y][x2])
            label = [pixel for row in after[max(y1 - 14, 2) : y1 - 3] for pixel in row[x1 + 3 : x1 + 35]]
            self.assertTrue(10 < sum(max(pixel) < 100 for pixel in label) < len(label) / 2)

    def test_masks_are_tinted(self) -> None:
        case = golden("native", "<REFERRING_EXPRESSION_SEGMENTATION>")
        before = read_png(FIXTURES / "scenes/native.png")
        after = self.draw("--task", "segment", "--text", case["input_text"], scene="native")
        ring = case["polygons"][0][0]
        x, y = (2 * sum(ring[axis::2]) // len(ring) for axis in (0, 1))
        self.assertNotEqual(after[y][x], before[y][x])
        self.assertEqual(after[-1], before[-1])

    def test_a_region_is_drawn_whatever_its_corners(self) -> None:
        def outline(region: str) -> list[bytes]:
            return self.draw("--task", "region-category", "--region", region)[150]

        self.assertEqual(outline("200,180,50,100"), outline("50,100,200,180"))
        self.assertNotEqual(outline("-1e30,-1e30,1e30,1e30"), outline("50,100,200,180"))

    def test_no_picture_replaces_another_or_an_input(self) -> None:
        names = [self.add(name, "empty") for name in ["a.png", "in/a.jpg", "in/sub/b.jpg"]]
        self.florence2("--draw", ".", "--recursive", names[0], "in")
        self.assertEqual(sorted(os.listdir(self.folder)), ["a-2.png", "a-3.png", "a.png", "in", "sub"])
        self.assertEqual((self.folder / "a.png").read_bytes(), (FIXTURES / "scenes/empty.png").read_bytes())
        self.assert_fails(2, "--draw needs a folder other", "--draw", "in", "in")
        for _ in range(2):
            self.assertEqual(len(self.json("--draw", "in/drawn", "--recursive", "in")), 2)
        self.assert_fails(1, "font", "--draw", "drawn", "--font", "a.png", "a.png")

    def test_a_picture_replaces_only_its_own_earlier_one(self) -> None:
        self.write("out/cat.png", b"mine")
        names = [self.add("a/cat.jpg", "empty"), self.add("b/cat.jpg", "crowded")]
        for name in names * 2:
            self.florence2("--draw", "out", name)
        self.assertEqual(sorted(os.listdir(self.folder / "out")), ["cat-2.png", "cat-3.png", "cat.png"])
        self.assertEqual(self.read("out/cat.png"), "mine")
        picture = (self.folder / "out/cat-3.png").read_bytes()
        chunk = b"tEXtPumice source\0%08x" % zlib.crc32(b"../b/cat.jpg")
        self.assertIn(struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)), picture)

    def test_many_images_of_one_name_keep_their_pictures(self) -> None:
        def marks() -> list[bytes]:
            files = ["cover.png", "cover-2.png", "cover-4.png", "cover-5.png", "cover-6.png"]
            return [(self.folder / "out" / name).read_bytes()[55:63] for name in files]

        self.write("out/cover-3.png", b"mine")
        names = [self.add(f"{i}/cover.png", "empty") for i in range(5)]
        for order in [names[:3], names[2::-1] + names[3:], names[::-1]]:
            self.florence2("--max-tokens", "2", "--draw", "out", *order)
        self.assertEqual(marks(), [b"%08x" % zlib.crc32(f"../{name}".encode()) for name in names])
        self.assertEqual((len(os.listdir(self.folder / "out")), self.read("out/cover-3.png")), (6, "mine"))

    def test_transparency_is_flattened_onto_the_background(self) -> None:
        self.write("ink.png", (MISLEADING / "ink.png").read_bytes())
        flags = ["--task", "detect", "--max-tokens", "2", "--draw", "drawn", "--output", "out.jsonl", "ink.png"]
        self.assertIn("--background", self.florence2(*flags)[1])
        for colour, page in {"White": "ffffff", "#F80": "ff8800", "10a0b0": "10a0b0", "1,2,250": "0102fa"}.items():
            self.assertNotIn("ink.png", self.florence2(*flags, "--background", colour)[1])
            pixels = read_png(self.folder / "drawn/ink.png")
            self.assertEqual((pixels[0][0].hex(), pixels[9][9].hex()), (page, "000000"))
            self.assertEqual(records(self.read("out.jsonl"))[-1]["background"], "#" + page)
        self.assertIn("1 done before", self.florence2(*flags, "--background", "#fff")[1])

    def test_images_in_the_folder_that_is_drawn_into_are_still_done(self) -> None:
        names = [self.add(name, "empty") for name in ["in/sub/x.png", "in/x.png"]]
        for _ in range(2):
            self.assertEqual([line["image"] for line in self.json("--recursive", "--draw", "in/sub", "in")], names)
        self.assertEqual((self.folder / names[0]).read_bytes(), (FIXTURES / "scenes/empty.png").read_bytes())
