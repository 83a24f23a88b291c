import os
import shutil
import signal
import subprocess
import zlib
from collections.abc import Callable
from pathlib import Path

from harness import COMMAND, CliTest, bitmap, golden, records


class Resuming(CliTest):
    def test_a_killed_run_loses_and_repeats_nothing(self) -> None:
        photos = self.add_photos(9)
        # Reading a pipe that nobody writes holds the run at that image, until it is killed.
        os.mkfifo(self.folder / "last.png")
        flags = ["--batch", "2", "--output", "out.jsonl", "--sidecar", "photos", "last.png"]
        with self.start("--json", *flags, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            try:
                assert process.stdout is not None
                process.stdout.readline()
                self.assert_fails(1, "another run of this command", *flags)
            finally:
                process.kill()
        self.assertEqual(process.returncode, -signal.SIGKILL)
        os.remove(self.folder / "last.png")
        photos.append((self.add("last.png"), golden("demo")["text"]))
        self.florence2(*flags)
        self.assert_captions(records(self.read("out.jsonl")), photos)
        self.assertEqual(
            [self.read(name.replace(".png", ".txt")).strip() for name, _ in photos], [text for _, text in photos]
        )
        self.assertEqual(len(os.listdir(self.folder / "photos")), 18)

    def test_a_line_cut_anywhere_is_done_again(self) -> None:
        self.add_photos(2)
        flags = ["--task", "caption", "--task", "ocr", "--output", "out.jsonl", "photos"]
        self.florence2(*flags)
        whole = self.read("out.jsonl")
        line_end = whole.index("\n")
        for length in [3, line_end - 1, line_end, line_end + 1, len(whole) - 40]:
            self.write("out.jsonl", whole[:length].encode())
            self.florence2(*flags)
            self.assertEqual(self.read("out.jsonl"), whole, length)
        self.assertIn(
            "0 done, 0 failed, 2 done before", self.florence2(*flags[:-1], "./photos/", "--model", "absent")[1]
        )

    def test_only_new_questions_and_failed_images_are_tried_again(self) -> None:
        names = [self.add(os.fsdecode(name)) for name in [b"\xe8.png", b"\xe9.png"]]
        self.write("bad.png", b"")
        flags = ["--output", "out.jsonl", "--task", "find", *names, "bad.png", "--text"]
        for text, lines in [("red square", 3), ("red square", 3), ("blue triangle", 5)]:
            self.florence2(*flags, text, status=1)
            self.assertEqual(len(records(self.read("out.jsonl"))), lines)
        self.add("bad.png")
        self.florence2(*flags, "red square")
        self.assertEqual([line["image"] for line in records(self.read("out.jsonl"))[5:]], ["bad.png"])

    def test_another_kind_of_file_is_left_alone(self) -> None:
        unbroken = '{"image": "a.png"}\r{"image": "b.png"}\r'
        for text in ["notes", "notes\n", "notes\0\0", "\0\0notes", '{"a": 1}\n{"b": ', unbroken]:
            self.write("notes", text.encode())
            self.assert_fails(1, "not JSON Lines", "--output", "notes", self.add("a.png"))
            self.assertEqual((self.folder / "notes").read_bytes(), text.encode())

    def test_gnu_parallel_runs_the_shards(self) -> None:
        if not shutil.which("parallel"):
            self.skipTest("GNU parallel is not installed")
        photos = self.add_photos(7)
        environment = self.environment | {"PARALLEL_HOME": str(self.folder)}
        for output in ["part{}.jsonl", "all.jsonl"]:
            shards = [*COMMAND, "--shard", "{}/3", "--output", output, "photos", ":::", "0", "1", "2"]
            subprocess.run(
                ["parallel", "-q", "-j3", *shards], cwd=self.folder, env=environment, check=True, capture_output=True
            )
        for shard in range(3):
            self.assert_captions(records(self.read(f"part{shard}.jsonl")), photos[shard::3])
        self.assert_captions(sorted(records(self.read("all.jsonl")), key=lambda line: line["image"]), photos)
        self.assertEqual(self.json("--shard", "8/9", "photos"), [])

    def test_an_end_of_nul_bytes_is_dropped(self) -> None:
        self.add_photos(2)
        self.florence2("--output", "out.jsonl", "photos")
        whole = self.read("out.jsonl")
        line_end = whole.index("\n")
        for length, zeros in [(0, 4096), (20, 1), (line_end, 300), (line_end + 1, 200_000), (len(whole), 7)]:
            self.write("out.jsonl", whole[:length].encode() + bytes(zeros))
            self.florence2("--output", "out.jsonl", "photos")
            self.assertEqual(self.read("out.jsonl"), whole, length)

    def test_a_file_that_is_replaced_during_the_run_is_an_error(self) -> None:
        def replace(path: Path) -> None:
            os.replace(self.write("edited", path.read_bytes()), path)

        changes: list[Callable[[Path], None]] = [replace, os.remove, lambda path: os.truncate(path, 0)]
        photos = [*self.add_photos(2), ("last.png", golden("demo")["text"])]
        image = (self.folder / self.add("last.png")).read_bytes()
        flags = ["--batch", "1", "--output", "out.jsonl", "photos", "last.png"]
        for change in changes:
            os.remove(self.folder / "last.png")
            os.mkfifo(self.folder / "last.png")
            self.write("out.jsonl", b"")
            with self.start("--json", *flags, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
                assert process.stdout is not None
                for _ in range(2):
                    process.stdout.readline()
                change(self.folder / "out.jsonl")
                self.write("last.png", image)
                self.assertRegex(process.communicate()[1].decode(), "out.jsonl: it was .* during the run")
            self.assertEqual(process.returncode, 1)
            os.replace(self.write("whole.png", image), self.folder / "last.png")
            self.florence2(*flags)
            self.assert_captions(records(self.read("out.jsonl")), photos)


class Identity(CliTest):
    """A line counts as done only for the file that it describes."""

    def is_done(self, name: str) -> bool:
        return "1 done before" in self.florence2("--max-tokens", "2", "--output", "out.jsonl", name)[1]

    def test_two_folders_with_one_name_each_get_a_line(self) -> None:
        scenes = ["empty", "crowded"]
        for scene in scenes:
            self.add(f"{scene}/IMG_0001.JPG", scene)
        errors = [self.florence2("--output", "../all.jsonl", ".", within=scene)[1] for scene in scenes * 2]
        self.assertEqual(["describes other files" in err for err in errors], [False, True, False, False])
        self.assertEqual(["1 done before" in err for err in errors], [False, False, True, True])
        self.assert_captions(records(self.read("all.jsonl")), [("./IMG_0001.JPG", golden(s)["text"]) for s in scenes])

    def test_a_replaced_image_is_done_and_drawn_again(self) -> None:
        pictures = set()
        for scene in ["empty", "crowded"]:
            self.florence2("--output", "out.jsonl", "--draw", "drawn", self.add("a.png", scene))
            self.assertEqual(records(self.read("out.jsonl"))[-1]["text"], golden(scene)["text"])
            pictures.add((self.folder / "drawn/a.png").read_bytes())
        self.assertEqual(len(pictures), 2)

    def test_a_copy_of_the_folder_is_done_already(self) -> None:
        self.add("old/a.png")
        self.write("old/b.bmp", bitmap(200, 200, bytes(120_000)))
        self.florence2("--output", "out.jsonl", ".", within="old")
        shutil.copytree(self.folder / "old", self.folder / "new", copy_function=shutil.copyfile)
        err = self.florence2("--output", "out.jsonl", ".", within="new")[1]
        self.assertRegex(err, "^0 done, 0 failed, 2 done before")

    def test_one_pixel_of_an_uncompressed_image_counts(self) -> None:
        for seconds, middle in enumerate([b"\0", b"\1"]):
            path = self.write("a.bmp", bitmap(200, 200, bytes(60_000) + middle + bytes(59_999)))
            os.utime(path, (seconds, seconds))
            self.assertEqual([self.is_done("a.bmp"), self.is_done("a.bmp")], [False, True])

    def test_the_stored_form_is_the_documented_one(self) -> None:
        def ends(data: bytes) -> str:
            return f"{len(data)}-{zlib.crc32(data[:32768] + data[32768:][-32768:]):08x}"

        small = (self.folder / self.add("a.png", "empty")).read_bytes()
        large, plain = small + bytes(range(251)) * 400, bitmap(200, 200, bytes(range(250)) * 480)
        self.write("b.png", large)
        self.write("c.bmp", plain)
        lines = self.json("--max-tokens", "2", "a.png", "b.png", "c.bmp")
        expected = [ends(small), ends(large), f"{ends(plain)}-{zlib.crc32(plain):08x}"]
        self.assertEqual([line["file_id"] for line in lines], expected)
        self.assertEqual(["file_time" in line for line in lines], [False, False, True])

    def test_a_pipe_is_never_done_before(self) -> None:
        scenes = ["empty", "crowded"]
        for scene in scenes:
            process = self.start("--output", "out.jsonl", "/dev/stdin", stdin=subprocess.PIPE, stderr=subprocess.PIPE)
            process.communicate((self.folder / self.add("a.png", scene)).read_bytes())
        self.assert_captions(records(self.read("out.jsonl")), [("/dev/stdin", golden(s)["text"]) for s in scenes])
