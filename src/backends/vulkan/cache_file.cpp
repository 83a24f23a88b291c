#include "backends/vulkan/cache_file.h"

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

}  // namespace

std::string default_cache_folder() {
  const std::string shared = platform::cache_folder();
  return shared.empty() ? "" : shared + "/pumice";
}

std::string read_cache_file(const std::string& path, const std::string& identity) try {
  if (!platform::is_file(path)) return {};
  std::string contents = platform::read_file(path, largest_cache_bytes);
  const std::string header = contents.substr(0, cache_header(identity, "").size());
  contents.erase(0, header.size());
  return header == cache_header(identity, contents) ? contents : std::string();
} catch (const Error&) {
  return {};
}

void write_cache_file(const std::string& path, const std::string& identity, const std::string& contents) {
  platform::write_if_possible(path, {cache_header(identity, contents), contents});
}

}  // namespace pumice::vulkan
