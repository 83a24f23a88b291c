#pragma once

#include "support/devices.h"

namespace pumice::florence2 {

/// All but the reference backend, which is too slow for whole models.
inline std::vector<test::DeviceUnderTest> model_devices() {
  std::vector<test::DeviceUnderTest> devices = test::devices_under_test();
  std::erase_if(devices, [](const test::DeviceUnderTest& device) { return device.id == "reference"; });
  return devices;
}

/// Tiers differ only in f16, so f32 needs one of them.
inline bool runs_f32(const test::DeviceUnderTest& device) {
  return device.tier != Tier::khr && device.tier != Tier::nv;
}

inline std::vector<test::DeviceUnderTest> f32_devices() {
  std::vector<test::DeviceUnderTest> devices = model_devices();
  std::erase_if(devices, [](const test::DeviceUnderTest& device) { return !runs_f32(device); });
  return devices;
}

class OnEachDevice : public test::DeviceTest {
 protected:
  /// A software Vulkan driver needs a second for each picture, so it takes a few cases.
  static bool is_slow() { return device().info().id != "cpu" && !device().info().is_gpu; }
};

}  // namespace pumice::florence2
