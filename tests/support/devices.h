#pragma once

// Runs a suite on every backend and tier:
//
//   class Pooling : public test::DeviceTest {};
//   PUMICE_TEST_ON_EVERY_DEVICE(Pooling);
//   TEST_P(Pooling, ...) { compile(graph, device()); }
//
// The device's name follows the last '/' of a test's name, so --gtest_filter='*/vulkan*' picks by device.

#include <gtest/gtest.h>

#include <ostream>
#include <string>
#include <vector>

#include <pumice/device.h>

namespace pumice::test {

struct DeviceUnderTest {
  std::string name;  ///< "reference", "cpu", "vulkan0_khr"
  std::string id;
  Tier tier = Tier::automatic;
  /// Why there is no such device. Its tests are skipped.
  std::string missing = {};
  /// A Vulkan driver on the CPU. It takes 0.1 s to compile a pipeline, so the largest suites give it a share.
  bool is_software_vulkan = false;

  /// Opened on first use, under the validation layers, and kept until the last test ends.
  const Device& open() const;
};

std::ostream& operator<<(std::ostream& out, const DeviceUnderTest& device);

/// Each tier of everything in `Device::list()`, which takes in a backend that a static initialiser has registered.
const std::vector<DeviceUnderTest>& devices_under_test();
/// Those of one backend, such as "vulkan".
std::vector<DeviceUnderTest> devices_under_test(const std::string& backend);
/// For what no tier changes.
std::vector<DeviceUnderTest> one_tier_of_each_device();

const Device& reference_device();

class DeviceTest : public testing::TestWithParam<DeviceUnderTest> {
 protected:
  void SetUp() override;
  static const Device& device() { return GetParam().open(); }
};

}  // namespace pumice::test

#define PUMICE_TEST_ON_DEVICES(suite, devices) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(devices), testing::PrintToStringParamName())

#define PUMICE_TEST_ON_EVERY_DEVICE(suite) PUMICE_TEST_ON_DEVICES(suite, ::pumice::test::devices_under_test())
