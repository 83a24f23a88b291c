#pragma once

#include "support/devices.h"

namespace pumice::florence2 {

/// Tiers multiply f32 alike, so most tests need one of them.
inline bool runs_f32(const test::DeviceUnderTest& device) {
  return device.tier != Tier::khr && device.tier != Tier::nv;
}

/// Leaves out what takes minutes over a whole model: the reference backend, and cooperative matrices in software.
inline std::vector<test::DeviceUnderTest> model_devices() {
  std::vector<test::DeviceUnderTest> devices = test::devices_under_test();
  for (const DeviceInfo& info : Device::list()) {
    std::erase_if(devices, [&](const test::DeviceUnderTest& device) {
      return device.id == info.id && (info.id == "reference" || (!info.is_gpu && !runs_f32(device)));
    });
  }
  return devices;
}

inline std::vector<test::DeviceUnderTest> f32_devices() {
  std::vector<test::DeviceUnderTest> devices = model_devices();
  std::erase_if(devices, [](const test::DeviceUnderTest& device) { return !runs_f32(device); });
  return devices;
}

/// The tiers that `f32_devices` leaves out, which are those that can run a step as a relay.
inline std::vector<test::DeviceUnderTest> relay_devices() {
  std::vector<test::DeviceUnderTest> devices = test::devices_under_test();
  std::erase_if(devices, runs_f32);
  return devices;
}

class OnEachDevice : public test::DeviceTest {
 protected:
  /// A software Vulkan driver needs a second for each picture, so it takes a few cases.
  static bool is_slow() { return device().info().id != "cpu" && !device().info().is_gpu; }
};

}  // namespace pumice::florence2
