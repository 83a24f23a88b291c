#include "backends/vulkan/cache_file.h"

#include <fmt/core.h>
#include <pumice/error.h>

#include "core/hash.h"
#include "core/platform/file.h"
#include "core/platform/system.h"

namespace pumice::vulkan {
namespace {

/// A cache that has grown past this is mostly pipelines of earlier releases, and is started afresh.
constexpr std::size_t largest_cache_bytes = std::size_t{64} << 20;

std::string cache_header(const std::string& identity, const std::string& contents) {
  return "pumice pipelines " + fingerprint(identity) + " " + fingerprint(contents) + "\n";
}

std::string default_cache_folder() {
  const std::string shared = platform::cache_folder();
  return shared.empty() ? "" : shared + "/pumice";
}

}  // namespace

std::string cache_path(const Adapter& adapter, const DeviceOptions& options, const std::string& kind) {
  const std::string folder = options.cache_folder.empty() ? default_cache_folder() : options.cache_folder;
  if (!options.pipeline_cache || folder.empty()) return {};
  return fmt::format("{}/{}-{:04x}-{:04x}.bin", folder, kind, adapter.properties.vendorID, adapter.properties.deviceID);
}

std::string driver_identity(const Adapter& adapter) {
  const VkPhysicalDeviceProperties& device = adapter.properties;
  return fmt::format("{} {}", device.driverVersion, fingerprint(device.pipelineCacheUUID, VK_UUID_SIZE));
}

std::string findings_identity(const Adapter& adapter) {
  return fmt::format("{} {} {} {}", PUMICE_VERSION, driver_identity(adapter), adapter.info.description,
                     adapter.hardware.subgroup);
}

std::string read_cache_file(const std::string& path, const std::string& identity) try {
  if (path.empty() || !platform::is_file(path)) return {};
  std::string contents = platform::read_file(path, largest_cache_bytes);
  const std::string header = contents.substr(0, cache_header(identity, "").size());
  contents.erase(0, header.size());
  return header == cache_header(identity, contents) ? contents : std::string();
} catch (const Error&) {
  return {};
}

void write_cache_file(const std::string& path, const std::string& identity, const std::string& contents) {
  if (!path.empty()) platform::write_if_possible(path, {cache_header(identity, contents), contents});
}

}  // namespace pumice::vulkan
