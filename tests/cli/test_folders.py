import contextlib
import json
import os
import pty
import shutil
import struct
import subprocess

from harness import MINIATURE, MISLEADING, CliTest, golden, records


class Folders(CliTest):
    def test_batches_give_the_single_answers_in_order(self) -> None:
        photos = self.add_photos(7)
        for batch in ["1", "3"]:
            self.assert_captions(self.json("--batch", batch, "photos"), photos)

    def test_images_are_found_by_name_or_content(self) -> None:
        found = [self.add(f"d/{name}", "empty") for name in ["A.JPG", "b.dat", "c", "sub/e.png"]]
        self.add("d/.hidden.png")
        self.write("d/notes.md", b"BMW and other notes, at some length")
        os.mkfifo(self.folder / "d/pipe.png")
        os.symlink("..", self.folder / "d/sub/loop")
        self.assertEqual([line["image"] for line in self.json("d")], found[:3])
        self.assertEqual([line["image"] for line in self.json("--recursive", "d/")], found)
        (self.folder / "none").mkdir()
        self.assert_fails(1, "none: the folder holds no images", "none")

    def test_other_files_are_counted_by_kind(self) -> None:
        self.add("d/a.png")
        unmentioned = ["a.txt", ".hidden", "out.jsonl"]
        for name in ["a.pdf", "b.PDF", "c.mp4", "d.jp2", "e.ppm", "README", "sub/f.pdf", *unmentioned]:
            self.write(f"d/{name}", b"\n")
        kinds = "1 .jp2, 1 .mp4, 1 .ppm"
        err = self.florence2("--output", "d/out.jsonl", "d")[1]
        self.assertIn(f"passed over 2 .pdf, {kinds}, 1 subfolder(s) (--recursive looks in them), 1 with no ext", err)
        err = self.florence2("--output", "d/out.jsonl", "--recursive", "d")[1]
        self.assertIn(f"passed over 3 .pdf, {kinds}, 1 with no extension\n", err)

    def test_a_raw_file_leaves_the_sidecar_to_its_jpeg(self) -> None:
        names = ["d/IMG_1.DNG", self.add("d/IMG_1.JPG"), "d/IMG_1.nef"]
        self.write(names[0], (MISLEADING / "adobe.dng").read_bytes())
        self.write(names[2], (MISLEADING / "nikon.nef").read_bytes())
        out, err = self.florence2("--json", "--sidecar", "d")
        self.assertEqual([line["image"] for line in records(out)], [names[1]])
        self.assertIn("passed over 1 .dng (camera raw), 1 .nef (camera raw)", err)
        os.remove(self.folder / "d/IMG_1.txt")
        self.assert_fails(1, "d/IMG_1.DNG: a camera's raw file", "--sidecar", *names)
        self.assertEqual(self.read("d/IMG_1.txt"), golden("demo")["text"] + "\n")

    def test_a_lost_picture_is_named_with_its_cause(self) -> None:
        causes = {"12_bits.png": "16-bit", "ink.png": "transparent.*--background", "unit_float.tif": "float"}
        for name in [*causes, "cut_out.png"]:
            self.write(f"d/{name}", (MISLEADING / name).read_bytes())
        out, err = self.florence2("--json", "--max-tokens", "2", "d")
        for name, cause in causes.items():
            self.assertRegex(err, f"d/{name}: .*{cause}")
        self.assertEqual([line["image"][2:] for line in records(out) if "notice" in line], list(causes))

    def test_a_bad_file_is_named_and_the_rest_go_on(self) -> None:
        photos = self.add_photos(4)
        self.write("photos/001b.jpg", b"not a picture")
        self.write("photos/002b.png", (self.folder / photos[0][0]).read_bytes()[:200])
        out, err = self.florence2("--json", "--batch", "2", "photos", "absent.png", status=1)
        lines = records(out)
        self.assert_captions([line for line in lines if "error" not in line], photos)
        self.assertEqual([i for i, line in enumerate(lines) if set(line) == {"image", "error"}], [2, 4, 6])
        for message in ["001b.jpg: not an image", "002b.png: bad PNG", "absent.png: cannot open", "4 done, 3 failed"]:
            self.assertIn(message, err)
        self.assert_fails(1, "too large", "--max-megapixels", "0.001", photos[0][0])

    def test_sidecars_are_kept_unless_overwritten(self) -> None:
        photos = self.add_photos(2)
        self.write("photos/000.txt", b"mine")
        self.florence2("--sidecar", "photos")
        self.assertEqual([self.read("photos/000.txt"), self.read("photos/001.txt")], ["mine", photos[1][1] + "\n"])
        self.florence2("--sidecar", "--overwrite", "photos")
        self.assertEqual(self.read("photos/000.txt"), photos[0][1] + "\n")
        self.assertEqual(len(os.listdir(self.folder / "photos")), 4)

    def test_a_sidecar_never_replaces_another_or_an_image(self) -> None:
        names = [self.add("a.jpg", "empty"), self.add("a.png"), self.add("b.txt")]
        err = self.florence2("--sidecar", "--overwrite", *names, status=1)[1]
        self.assertIn("a.png: its sidecar a.txt belongs to a.jpg", err)
        self.assertIn("b.txt: its sidecar would replace it", err)
        self.assertEqual(self.read("a.txt"), golden("empty")["text"] + "\n")

    def test_an_unreadable_twin_leaves_the_sidecar_to_its_copy(self) -> None:
        for name in ["d/a.HEIC", "d/b.gif"]:
            self.write(name, b"GIF89a")
        for name in ["d/a.JPG", "d/b.bmp"]:
            self.add(name, "empty")
        self.assertIn("2 done, 2 failed", self.florence2("--sidecar", "d", status=1)[1])
        self.assertEqual([self.read("d/a.txt"), self.read("d/b.txt")], [golden("empty")["text"] + "\n"] * 2)

    def test_what_a_sidecar_cannot_hold_is_said(self) -> None:
        err = self.florence2("--sidecar", "--max-tokens", "5", self.add("a.png"))[1]
        self.assertIn("a.txt: the caption was cut off", err)
        process = self.start("--sidecar", "/dev/stdin", stdin=subprocess.PIPE, stderr=subprocess.PIPE)
        self.assertIn(b"only a regular file", process.communicate((self.folder / "a.png").read_bytes())[1])
        self.assertEqual(process.returncode, 1)

    def test_an_image_that_overflows_f16_fails_alone(self) -> None:
        # With this deviation, any pixel but a black one is infinite in f16.
        shutil.copytree(MINIATURE, self.folder / "touchy")
        settings = {"size": 192, "image_mean": [0] * 3, "image_std": [1e-9] * 3}
        self.write("touchy/processor_config.json", json.dumps({"image_processor": settings}).encode())
        black = b"BM" + struct.pack("<IIII4H", 30, 0, 26, 12, 1, 1, 1, 24) + bytes(4)
        for name in "acd":
            self.write(f"d/{name}.bmp", black)
        self.add("d/b.png")
        for flags in [["--max-tokens", "4"], ["--score", "A"]]:
            lines = self.json("--model", "touchy", "--precision", "f16", "--batch", "3", *flags, "d", status=1)
            self.assertEqual(["error" in line for line in lines], [False, True, False, False])
            self.assertRegex(lines[1]["error"], "^d/b.png: .*--precision f32")

    def test_a_terminal_gets_a_progress_bar(self) -> None:
        self.add_photos(3)
        terminal, program_end = pty.openpty()
        process = self.start("--batch", "1", "photos", stdout=subprocess.DEVNULL, stderr=program_end)
        os.close(program_end)
        shown = b""
        with contextlib.suppress(OSError):  # how a terminal says that the program has gone
            while piece := os.read(terminal, 4096):
                shown += piece
        os.close(terminal)
        self.assertEqual(process.wait(), 0)
        self.assertRegex(shown.decode(), r"\[#+ +\] 2/3 images, [\d.]+/s, \d+:\d\d left")
