#pragma once

#include "support/devices.h"

namespace pumice::florence2 {

/// All but the reference backend, which is too slow for whole models.
inline std::vector<test::DeviceUnderTest> model_devices() {
  std::vector<test::DeviceUnderTest> devices = test::devices_under_test();
  std::erase_if(devices, [](const test::DeviceUnderTest& device) { return device.id == "reference"; });
  return devices;
}

class OnEachDevice : public test::DeviceTest {
 protected:
  /// A software Vulkan driver takes a sample of the cases.
  static bool is_slow() { return device().info().id != "cpu" && !device().info().is_gpu; }
};

}  // namespace pumice::florence2
