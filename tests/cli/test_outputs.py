"""Where results go: closed streams, standard output, links and files with their own permissions."""

import json
import os
import stat
import subprocess

from harness import COMMAND, ONNX_MODEL, CliTest, golden, npy, program, records


class Outputs(CliTest):
    def closing(self, redirections: str, *command: str) -> "subprocess.CompletedProcess[bytes]":
        shell = ["sh", "-c", f'exec "$@" {redirections}', "sh", *command]
        return subprocess.run(shell, cwd=self.folder, env=self.environment, capture_output=True)

    def test_closed_streams_leave_the_output_file_unharmed(self) -> None:
        photos = self.add_photos(2)
        for closed in ["2>&-", ">&-", "<&- >&- 2>&-"]:
            self.write("out.jsonl", b"")
            self.assertEqual(self.closing(closed, *COMMAND, "--json", "--output", "out.jsonl", "photos").returncode, 0)
            self.assert_captions(records(self.read("out.jsonl")), photos)

    def test_results_with_nowhere_to_go_are_an_error(self) -> None:
        for command in [[*COMMAND, self.add("a.png")], [*COMMAND, "--output", "-", "a.png"]]:
            done = self.closing(">&-", *command)
            self.assertEqual(done.returncode, 1)
            self.assertIn(b"cannot write to standard output", done.stderr)

    def test_another_program_runs_with_closed_streams(self) -> None:
        if not os.path.exists(program("onnx")):
            self.skipTest("pumice-onnx was not built")
        command = [program("onnx"), "--device", "cpu", "--time", "1", "--profile=trace.json", str(ONNX_MODEL)]
        for closed, status in [("<&- 2>&-", 0), (">&- 2>&-", 1)]:
            self.write("trace.json", b"")
            self.assertEqual(self.closing(closed, *command).returncode, status)
            self.assertTrue(json.loads(self.read("trace.json")))

    def test_a_dash_is_standard_output(self) -> None:
        out = self.florence2("--output", "-", self.add("a.png"))[0]
        self.assert_captions(records(out), [("a.png", golden("demo")["text"])])
        self.write("night.npy", npy(2, 3840))
        command = [program("usleep"), "--device", "cpu", "--seeded-weights", "--output", "-", "night.npy"]
        array = self.closing("", *command).stdout
        self.assertEqual((array[:6], len(array)), (b"\x93NUMPY", 128 + 5 * 4))
        self.assertFalse((self.folder / "-").exists())

    def test_links_and_permissions_are_kept(self) -> None:
        flags = ["--sidecar", "--overwrite", "--output", "out.jsonl", "--draw", "drawn", "a.png"]
        self.add("a.png", "empty")
        self.florence2(*flags)
        stored = {name: self.folder / f"stored{i}" for i, name in enumerate(["a.txt", "out.jsonl", "drawn/a.png"])}
        for name, target in stored.items():
            os.rename(self.folder / name, target)
            os.symlink(target, self.folder / name)
            target.chmod(0o640)
        before = {name: target.read_bytes() for name, target in stored.items()}
        self.add("a.png", "crowded")
        self.florence2(*flags)
        for name, target in stored.items():
            self.assertTrue((self.folder / name).is_symlink(), name)
            self.assertEqual(stat.S_IMODE(target.stat().st_mode), 0o640, name)
            self.assertNotEqual(target.read_bytes(), before[name], name)

    def test_a_linked_sidecar_never_replaces_an_image_or_another(self) -> None:
        for name, target in {"a": "b.png", "b": "shared", "c": "shared"}.items():
            self.add(f"d/{name}.png", "empty")
            os.symlink(target, self.folder / f"d/{name}.txt")
        err = self.florence2("--sidecar", "--overwrite", "d", status=1)[1]
        self.assertIn("d/a.txt is a link to an image", err)
        self.assertIn("d/c.txt belongs to d/b.png", err)
        self.assertEqual(self.read("d/shared"), golden("empty")["text"] + "\n")
