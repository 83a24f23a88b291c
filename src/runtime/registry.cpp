#include <algorithm>
#include <charconv>

#include "core/check.h"
#include "core/text.h"
#include "runtime/builtin.h"
#include "runtime/data.h"

namespace pumice {
namespace {

using runtime::NamedFactory;

class Registry {
 public:
  static Registry& instance() {
    static Registry registry;
    return registry;
  }

  void add(NamedFactory entry) {
    const std::scoped_lock lock(mutex_);
    PUMICE_CHECK(entry.name != "auto" && std::ranges::count(entries_, entry.name, &NamedFactory::name) == 0,
                 "register_backend: the name '{}' is taken", entry.name);
    entries_.push_back(std::move(entry));
  }

  std::vector<NamedFactory> entries() {
    const std::scoped_lock lock(mutex_);
    return entries_;
  }

 private:
  std::mutex mutex_;
  std::vector<NamedFactory> entries_ = runtime::builtin_backends();
};

int device_index(const std::string& id) {
  const std::size_t colon = id.find(':');
  if (colon == std::string::npos) return -1;
  int index = -1;
  const char* end = id.data() + id.size();
  const auto parsed = std::from_chars(id.data() + colon + 1, end, index);
  PUMICE_CHECK(parsed.ptr == end && index >= 0, "device '{}': a number from 0 must follow the colon", id);
  return index;
}

Device open_named(const std::string& id, const DeviceOptions& options) {
  const std::string name = id.substr(0, id.find(':'));
  const std::vector<NamedFactory> entries = Registry::instance().entries();
  const auto found = std::ranges::find(entries, name, &NamedFactory::name);
  PUMICE_CHECK(found != entries.end(), "no device is called '{}'; this build has auto, {}", id,
               join(entries, [](const NamedFactory& entry) { return entry.name; }));
  return Device(found->factory->open(device_index(id), options));
}

Device open_automatic(const DeviceOptions& options) {
  try {
    return Device(runtime::open_real_gpu(options));
  } catch (const Error& error) {
    // Whoever forces a tier wants that GPU, and not the CPU in its place.
    if (options.tier != Tier::automatic) fail(error.kind(), "tier {}: {}", to_string(options.tier), error.what());
    Device cpu = open_named("cpu", options);
    runtime::Access::data(cpu).info.note = error.what();
    return cpu;
  }
}

}  // namespace

void register_backend(const std::string& name, std::shared_ptr<const BackendFactory> factory) {
  PUMICE_CHECK(factory != nullptr, "register_backend: the factory of '{}' is null", name);
  PUMICE_CHECK(!name.empty() && name.find(':') == std::string::npos,
               "register_backend: the name '{}' is empty or has a colon", name);
  Registry::instance().add({name, std::move(factory)});
}

Device Device::open(const std::string& id, const DeviceOptions& options) {
  PUMICE_CHECK(options.threads >= 0, "Device::open: threads is {}, but must not be negative", options.threads);
  Device device = id == "auto" ? open_automatic(options) : open_named(id, options);
  if (options.tier != Tier::automatic && device.info().tier != options.tier) {
    fail(ErrorKind::unsupported, "device '{}' has no {} tier: tiers belong to Vulkan devices", id,
         to_string(options.tier));
  }
  return device;
}

std::vector<DeviceInfo> Device::list() {
  std::vector<DeviceInfo> devices;
  for (const NamedFactory& entry : Registry::instance().entries()) {
    for (DeviceInfo& info : entry.factory->list()) devices.push_back(std::move(info));
  }
  return devices;
}

}  // namespace pumice
