"""The zip's programs under Wine. tests/windows/run starts this."""

import fcntl
import hashlib
import http.server
import json
import os
import pty
import re
import signal
import subprocess
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness import BINARY, COMMAND, FIXTURES, MINIATURE, CliTest, golden, records

USER = Path(os.environ["WINEPREFIX"], "drive_c/users")
# Each is part of Windows 10. Wine has others, such as Microsoft's C++ runtime, that a fresh Windows lacks.
SYSTEM_DLLS = re.compile(
    r"(api-ms-win-.*|advapi32|bcrypt|crypt32|dnsapi|iphlpapi|kernel32|msvcrt|secur32|shell32|user32|wldap32|ws2_32)\.dll"
)


class WineTest(CliTest):
    def start(self, *arguments: str, within: str = "", **streams: Any) -> "subprocess.Popen[bytes]":
        command = ["wine", *COMMAND, *arguments]
        return subprocess.Popen(command, cwd=self.folder / within, env=self.environment, **streams)


class Package(WineTest):
    def test_it_needs_only_windows_own_dlls(self) -> None:
        files = list(Path(BINARY).parent.iterdir())
        headers = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", *files], text=True)
        missing = set(re.findall(r"dll name: (\S+)", headers.lower())) - {file.name.lower() for file in files}
        self.assertIn("kernel32.dll", missing)
        self.assertEqual([name for name in missing if not SYSTEM_DLLS.fullmatch(name)], [])

    def test_a_dll_exports_only_what_is_marked(self) -> None:
        library = Path(BINARY).with_name("libpumice.dll")
        headers = subprocess.check_output(["x86_64-w64-mingw32-objdump", "-p", library], text=True)
        exports = headers.partition("[Ordinal/Name Pointer] Table")[2].partition("\n\n")[0]
        self.assertIn("_ZN6pumice7compile", exports)
        self.assertNotIn("builtin_backends", exports)

    def test_every_program_starts(self) -> None:
        for program in Path(BINARY).parent.glob("pumice-*.exe"):
            version = subprocess.check_output(["wine", program, "--version"], text=True)
            self.assertTrue(version.startswith(program.stem), version)


class Answers(WineTest):
    def check(self, device: str, scenes: list[str], tasks: list[str], beams: int) -> str:
        flags = ["--device", device, "--precision", "f32", "--beams", str(beams), *(f"--task={task}" for task in tasks)]
        out, err = self.florence2("--json", *flags, *(self.add(f"{scene}.png", scene) for scene in scenes))
        expected = [golden(scene, task, beams=beams)["tokens"] for scene in scenes for task in tasks]
        self.assertEqual([line["tokens"] for line in records(out)], expected)
        self.assertNotIn("\r", out)
        return err

    def test_the_cpu_gives_the_golden_tokens(self) -> None:
        self.check("cpu", ["demo", "crowded", "tall"], ["<CAPTION>", "<OD>", "<OCR_WITH_REGION>"], 3)

    def test_vulkan_gives_the_golden_tokens_and_keeps_its_pipelines(self) -> None:
        caches = "*/AppData/Local/pumice/pipelines-*.bin"
        for file in USER.glob(caches):
            file.unlink()
        self.environment.pop("XDG_CACHE_HOME", None)
        self.assertIn("device: vulkan:0", self.check("vulkan", ["demo"], ["<OD>"], 3))
        self.assertEqual(len(list(USER.glob(caches))), 1)


class Names(WineTest):
    def test_paths_and_arguments_in_any_script(self) -> None:
        self.add("фото/夏/é🙂.png")
        for file in MINIATURE.iterdir():
            self.write(f"μοντέλο/{file.name}", file.read_bytes())
        flags = ["--model", "μοντέλο", "--recursive", "--sidecar", "--output", "结果\\出.jsonl", "--draw", "画"]
        flags.append(".\\фото")
        self.florence2(*flags)
        self.assert_captions(records(self.read("结果/出.jsonl")), [("./фото/夏/é🙂.png", golden("demo")["text"])])
        self.assertEqual(self.read("фото/夏/é🙂.txt"), golden("demo")["text"] + "\n")
        mark = b"Pumice source\0%08x" % zlib.crc32("../../фото/夏/é🙂.png".encode())
        self.assertIn(mark, (self.folder / "画/夏/é🙂.png").read_bytes())
        self.assertIn("1 done before", self.florence2(*flags)[1])
        (line,) = self.json("--score", "红色", str(FIXTURES / "scenes/demo.png"))
        self.assertEqual(line["candidates"][0]["text"], "红色")

    def test_names_that_differ_in_case_alone_share_no_sidecar(self) -> None:
        self.assert_fails(1, "belongs to", "--sidecar", self.add("É.png"), self.add("é.jpg"))

    def test_a_console_shows_any_script(self) -> None:
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        shown = b""
        photos = [self.add("фото.png"), self.add("b.png")]
        with self.start(*photos, stdin=terminal, stdout=terminal, stderr=terminal) as process:
            os.close(terminal)
            with suppress(OSError):  # Reading fails once the other side is closed.
                while piece := os.read(screen, 4096):
                    shown += piece
        self.assertEqual(process.returncode, 0, shown)
        self.assertIn("фото.png", re.sub(r"\x1b\[[?\d]*\w", "", shown.decode()))  # Less the escape sequences.


class Resuming(WineTest):
    FLAGS = ["--batch", "2", "--output", "out.jsonl", "--sidecar", "photos"]

    def setUp(self) -> None:
        super().setUp()
        names = [f"photos/{i:02}{'x' * 230}.png" for i in range(16)]
        self.photos = [(self.add(name, "empty"), golden("empty")["text"]) for name in names]

    @contextmanager
    def stalled_job(self) -> Iterator["subprocess.Popen[bytes]"]:
        """It has begun, and cannot finish: its lines do not fit in its standard output, which is not read on."""
        reader, writer = os.pipe()
        self.addCleanup(os.close, reader)
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
        with self.start("--json", *self.FLAGS, stdout=writer, stderr=subprocess.DEVNULL) as process:
            os.close(writer)
            try:
                self.assertEqual(os.read(reader, 1), b"{")
                yield process
            finally:
                process.kill()

    def assert_resumes(self) -> None:
        self.assertIn(self.read("out.jsonl").count("\n"), range(1, len(self.photos)))
        self.florence2(*self.FLAGS)
        self.assert_captions(records(self.read("out.jsonl")), self.photos)
        for name, text in self.photos:
            self.assertEqual(self.read(name.replace(".png", ".txt")), text + "\n")

    def test_a_killed_job_loses_and_repeats_nothing(self) -> None:
        with self.stalled_job():
            self.assert_fails(1, "another run of this command", *self.FLAGS)
        with (self.folder / "out.jsonl").open("a") as file:
            file.write('{"image": "photos/unfini')
        self.assert_resumes()

    def test_ctrl_c_ends_a_job_at_once(self) -> None:
        with self.stalled_job() as process:
            process.send_signal(signal.SIGINT)  # Wine turns it into a console's Ctrl-C.
            status_control_c_exit = 0xC000013A
            self.assertEqual(process.wait(timeout=60), status_control_c_exit % 256)
        self.assert_resumes()


class MiniatureHub(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self) -> bytes:
        file = MINIATURE / self.path.rpartition("/")[2]
        data = file.read_bytes() if file.is_file() else b""
        self.send_response(200 if data else 404)
        self.send_header("X-Repo-Commit", "c" * 40)
        self.send_header("ETag", json.dumps(hashlib.sha256(data).hexdigest()))
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        return data

    def do_GET(self) -> None:
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_: Any) -> None:
        pass


class Hub(WineTest):
    def test_the_cache_needs_no_symbolic_link_and_no_second_copy(self) -> None:
        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), MiniatureHub)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        self.environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
        for offline in ["0", "1"]:
            self.environment |= {"HF_HOME": "кэш", "HF_HUB_OFFLINE": offline}
            (line,) = self.json("--model", "owner/miniature", self.add("a.png"))
            self.assertEqual(line["tokens"], golden("demo")["tokens"])
        cache = self.folder / "кэш/hub/models--owner--miniature"
        weights = cache / "snapshots" / ("c" * 40) / "model.safetensors"
        self.assertFalse(weights.is_symlink())
        self.assertTrue(weights.samefile(cache / "blobs" / hashlib.sha256(weights.read_bytes()).hexdigest()))
        self.assertEqual(list(cache.glob("blobs/*.incomplete")), [])
