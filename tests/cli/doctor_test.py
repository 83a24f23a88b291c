import json
import subprocess
from pathlib import Path

from harness import BINARY, CliTest, program

LYING_LAYER = Path(BINARY).parents[1] / "lying-layer"


class Doctor(CliTest):
    def doctor(self, *arguments: str, status: int = 0, **variables: str) -> str:
        environment = self.environment | {"XDG_CACHE_HOME": str(self.folder)} | variables
        done = subprocess.run([program("doctor"), *arguments], env=environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return done.stdout

    def lying(self, lies: str) -> dict[str, str]:
        if "portable, khr" not in self.doctor("--list-devices"):
            self.skipTest("no Vulkan device has the khr tier")
        return {"VK_LAYER_PATH": str(LYING_LAYER), "VK_INSTANCE_LAYERS": "VK_LAYER_PUMICE_liar", "PUMICE_LIES": lies}

    def test_without_vulkan_it_checks_the_cpu_and_names_no_path(self) -> None:
        self.write("libvulkan.so.1", b"This hides the real one.")
        text = self.doctor("--json", LD_LIBRARY_PATH=str(self.folder))
        self.assertNotIn(self.folder.name, text)
        report = json.loads(text)
        self.assertEqual(report["auto"]["id"], "cpu")
        self.assertRegex(report["auto"]["note"], "loader is not installed|no Vulkan backend")
        cpu = report["devices"][-1]
        self.assertEqual({check["precision"] for check in cpu["checks"]}, {"f32", "f16", "int8"})
        self.assertTrue(all(check["error"] <= check["limit"] for check in cpu["checks"]))
        self.assertEqual([timing["unit"] for timing in cpu["timings"]], ["GFLOP/s", "GFLOP/s", "GB/s"])

    def test_it_names_the_ops_that_a_tier_gets_wrong(self) -> None:
        flags = ["--device", "vulkan", "--tier", "khr", "--precision", "f16", "--no-self-check"]
        text = self.doctor(*flags, status=1, **self.lying("fragments"))
        self.assertIn("FAILED: linear layer in f16: an error of", text)
        self.assertIn("FAILED: attention in f16", text)
        self.assertNotRegex(text, "softmax|arithmetic|GFLOP")

    def test_it_reports_a_failed_self_check_and_what_auto_does(self) -> None:
        text = self.doctor("--device", "vulkan", status=1, **self.lying("gpu subgroup-size"))
        self.assertRegex(text, "auto opens cpu\n  note: .*subgroups have")
        self.assertRegex(text, "tier portable: .*\n  FAILED: .*subgroups have")

    def test_a_later_run_has_the_speeds_that_tuning_found(self) -> None:
        flags = ["--device", "vulkan", "--tier", "portable", "--precision", "int8", "--no-self-check", "--json"]
        honest = self.lying("")
        tuned = json.loads(self.doctor(*flags, "--tune", **honest))["devices"][0]["tuned"]
        self.assertTrue(tuned and all(tile["gflops"] > 0 for tile in tuned))
        self.assertEqual(json.loads(self.doctor(*flags, **honest))["devices"][0]["tuned"], tuned)

    def test_it_says_why_a_device_is_not_listed(self) -> None:
        text = self.doctor("--precision", "int8", **self.lying("intel no-size-control"))
        self.assertRegex(text, "vulkan:0\n  skipped: .*lacks subgroup size control")
