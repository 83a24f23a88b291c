"""Every released flag of the four programs."""

import json
import subprocess

from harness import FIXTURES, MINIATURE, ROOT, CliTest, golden, npy, program, records

VOCODER = str(ROOT / "tests/data/onnx/vocoder_opset15/model.onnx")
DEVICE = ["--device", "cpu", "--tier", "auto", "--no-relay", "--precision", "f32", "--threads", "1"]


class ReleasedFlags(CliTest):
    def output_of(self, name: str, *arguments: str, status: int = 0) -> str:
        command = [program(name), *arguments]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout

    def test_flags_of_every_program(self) -> None:
        for name in ["florence2", "onnx", "usleep", "bench"]:
            self.assertEqual(self.output_of(name, "-h"), self.output_of(name, "--help"))
            self.assertRegex(self.output_of(name, "--version"), rf"^pumice-{name} \d+\.\d+\.\d+")
            self.assertRegex(self.output_of(name, *DEVICE, "--profile", "--list-devices"), r"(?m)^cpu ")
            self.output_of(name, "--no-such-flag", status=2)

    def test_values_of_the_device_flags(self) -> None:
        # A missing model gives 1, and a value that is not known gives 2.
        for flag, values in {
            "--device": ["auto", "cpu", "vulkan", "vulkan:1", "reference"],
            "--tier": ["auto", "portable", "khr", "nv"],
            "--precision": ["auto", "f32", "f16", "int8"],
            "--threads": ["0"],
        }.items():
            for value in values:
                self.output_of("onnx", f"{flag}={value}", "absent.onnx", status=1)

    def test_florence2(self) -> None:
        self.add("d/a.png", "empty")
        self.add("d/sub/b.png", "native")
        self.write("d/sub/b.txt", b"old")
        model = ["--model", str(MINIATURE), "--size", "192x192", "--batch", "2", *DEVICE, "--profile=trace.json"]
        search = ["--task", "caption", "--beams", "1", "--max-tokens", "99", "--no-repeat", "3"]
        inputs = ["--recursive", "--shard", "1/2", "--max-megapixels", "0.5"]
        outputs = ["--json", "--output", "out.jsonl", "--sidecar", "--overwrite", "--draw", "drawn"]
        out = self.output_of("florence2", *model, *search, *inputs, *outputs, "--", "d")
        self.assert_captions(records(out), [("d/sub/b.png", golden("native")["text"])])
        self.assertEqual([self.read("out.jsonl"), self.read("d/sub/b.txt")], [out, golden("native")["text"] + "\n"])
        self.assertTrue((self.folder / "drawn/sub/b.png").exists() and json.loads(self.read("trace.json")))
        self.assert_fails(1, "absent.ttf", "--draw", "drawn", "--font", "absent.ttf", "d")

    def test_florence2s_questions(self) -> None:
        image = self.add("a.png")
        tasks = ["--task", "find", "--text", "cat", "--task", "<REGION_TO_OCR>", "--region", "1,2,3,4", "--task", "od"]
        lines = self.json("--lora", str(FIXTURES / "lora/plain"), "--max-tokens", "2", *tasks, image)
        self.assertEqual([line.get("input") for line in lines], ["cat", "1,2,3,4", None])
        (line,) = self.json("--prompt", "<JSON>", "--score", "a", "--score", "b", image)
        self.assertEqual([line["prompt"], *(each["text"] for each in line["candidates"])], ["<JSON>", "a", "b"])

    def test_onnx(self) -> None:
        self.write("x.npy", npy(1, 4, 3))
        middle = "/LeakyRelu_output_0"
        out = self.output_of("onnx", *DEVICE, "--input", "x=x.npy", "--to", middle, "--output-dir", "out", VOCODER)
        self.assertIn(f"output_0: {middle} f32[1, ", out)
        out = self.output_of("onnx", *DEVICE, "--from", middle, "--input", f"{middle}=out/output_0.npy", VOCODER)
        self.assertIn("output_0: y0 f32[1, ", out)
        out = self.output_of(
            "onnx", *DEVICE, "--dim", "batch=2", "--dim", "frames=3", "--print", "--time", "2", VOCODER
        )
        self.assertRegex(out, r"(?s)f32\[2, 4, 3\].*median of 2 runs: [\d.]+ ms")

    def test_usleep(self) -> None:
        self.write("night.npy", npy(2, 3840))
        out = self.output_of("usleep", *DEVICE, "--seeded-weights", "--output", "stages.npy", "night.npy")
        self.assertRegex(out, r"^(W|N1|N2|N3|REM)\n$")
        self.assertIn(b"(1, 1, 5)", (self.folder / "stages.npy").read_bytes())
        self.output_of("usleep", *DEVICE, "--weights", "absent.safetensors", "night.npy", status=1)

    def test_bench(self) -> None:
        # The suites take too long to run here.
        for suite in ["florence2", "gemm", "kernels", "usleep"]:
            self.assertRegex(self.output_of("bench", "--help"), f"one of: .*{suite}")
        flags = ["--repeats", "1", "--batch", "1", "--batch", "2", "--reference", "absent", "--model", "absent"]
        self.output_of("bench", "florence2", *DEVICE, *flags, status=1)
