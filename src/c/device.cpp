#include <utility>

#include "c/boundary.h"

namespace pumice::c {
namespace {

pumice_device open_device(const char* id, const pumice_device_options& options) {
  PUMICE_CHECK(std::in_range<int>(options.threads), "threads is {}", options.threads);
  const Tier tier =
      choice_named("tier", text_or(options.tier, "auto"), {Tier::automatic, Tier::portable, Tier::khr, Tier::nv});
  const Device device = Device::open(required(id, "id"), {.threads = static_cast<int>(options.threads), .tier = tier});
  const DeviceInfo& info = device.info();
  return {device, info.note.empty() ? info.description : fmt::format("{} ({})", info.description, info.note)};
}

}  // namespace
}  // namespace pumice::c

namespace c = pumice::c;

pumice_status pumice_device_open(const char* id, const pumice_device_options* options, pumice_device** device) {
  return c::create(device, [&] { return c::open_device(id, c::read_options(options)); });
}

const char* pumice_device_description(const pumice_device* device) {
  return device != nullptr ? device->description.c_str() : "";
}

void pumice_device_free(pumice_device* device) { delete device; }
