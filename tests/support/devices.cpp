#include "support/devices.h"

#include <algorithm>
#include <map>

#include <pumice/error.h>

namespace pumice::test {
namespace {

/// Closes the devices before static destructors run, when a driver's own state may be gone.
class OpenDevices : public testing::Environment {
 public:
  void TearDown() override { by_name.clear(); }

  std::map<std::string, Device> by_name;
};

OpenDevices* const open_devices = static_cast<OpenDevices*>(testing::AddGlobalTestEnvironment(new OpenDevices));

DeviceUnderTest missing_vulkan() {
  std::string reason = "none is listed";
  try {
    Device::open("vulkan", {.pipeline_cache = false, .self_check = false});
  } catch (const Error& error) {
    reason = error.what();
  }
  return {.name = "vulkan", .id = "vulkan", .missing = "no Vulkan device: " + reason};
}

std::vector<DeviceUnderTest> find_devices() {
  std::vector<DeviceUnderTest> devices;
  for (const DeviceInfo& info : Device::list()) {
    std::string name = info.id;
    std::erase(name, ':');
    std::ranges::replace(name, '-', '_');
    if (info.tiers.empty()) devices.push_back({name, info.id});
    for (const Tier tier : info.tiers) {
      devices.push_back({name + "_" + to_string(tier), info.id, tier, "", !info.is_gpu});
    }
  }
  if (std::ranges::none_of(devices, [](const DeviceUnderTest& device) { return device.id.starts_with("vulkan"); })) {
    devices.push_back(missing_vulkan());
  }
  return devices;
}

}  // namespace

const Device& DeviceUnderTest::open() const {
  std::map<std::string, Device>& opened = open_devices->by_name;
  if (!opened.contains(name)) {
    opened.emplace(name,
                   Device::open(id, {.tier = tier, .pipeline_cache = false, .validate = true, .self_check = false}));
  }
  return opened.at(name);
}

std::ostream& operator<<(std::ostream& out, const DeviceUnderTest& device) { return out << device.name; }

const std::vector<DeviceUnderTest>& devices_under_test() {
  static const std::vector<DeviceUnderTest> devices = find_devices();
  return devices;
}

std::vector<DeviceUnderTest> devices_under_test(const std::string& backend) {
  std::vector<DeviceUnderTest> devices = devices_under_test();
  std::erase_if(devices, [&](const DeviceUnderTest& device) { return !device.id.starts_with(backend); });
  return devices;
}

std::vector<DeviceUnderTest> one_tier_of_each_device() {
  std::vector<DeviceUnderTest> devices = devices_under_test();
  std::erase_if(devices, [](const DeviceUnderTest& device) { return device.tier > Tier::portable; });
  return devices;
}

const Device& reference_device() {
  static const DeviceUnderTest reference{"reference", "reference"};
  return reference.open();
}

void DeviceTest::SetUp() {
  if (!GetParam().missing.empty()) GTEST_SKIP() << GetParam().missing;
}

}  // namespace pumice::test
