"""For scripts/with-lavapipe, or a GPU that has tensor cores."""

import unittest

from fixtures import MINIATURE, golden, scene

import pumice


class Vulkan(unittest.TestCase):
    def test_the_package_has_the_tensor_core_tiers(self) -> None:
        self.assertIn("khr", [tier for device in pumice.devices() for tier in device.tiers])
        model = pumice.florence2.Model(MINIATURE, "vulkan", "f16", tier="khr")
        self.assertEqual(model.device.tier, "khr")
        self.assertEqual(model.run(scene("demo"), beams=1).tokens, golden("demo", beams=1)["tokens"])
