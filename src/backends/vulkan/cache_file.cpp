#include "backends/vulkan/cache_file.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>

#include "core/hash.h"

namespace pumice::vulkan {
namespace {

/// A cache that has grown past this is mostly pipelines of earlier releases, and is started afresh.
constexpr std::uintmax_t largest_cache_bytes = std::uintmax_t{64} << 20;

std::string cache_header(const std::string& identity, const std::string& contents) {
  return "pumice pipelines " + fingerprint(identity) + " " + fingerprint(contents) + "\n";
}

}  // namespace

std::string default_cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache != '\0') return std::string(cache) + "/pumice";
  const char* home = std::getenv("HOME");
  return home != nullptr && *home != '\0' ? std::string(home) + "/.cache/pumice" : "";
}

std::string read_cache_file(const std::string& path, const std::string& identity) {
  std::error_code error;
  const std::uintmax_t size = std::filesystem::file_size(path, error);
  std::string header = cache_header(identity, "");
  if (error || size < header.size() || size > largest_cache_bytes) return {};
  std::string contents(size - header.size(), '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(header.data(), std::ssize(header)).read(contents.data(), std::ssize(contents));
  return file && header == cache_header(identity, contents) ? contents : std::string();
}

void write_cache_file(const std::string& path, const std::string& identity, const std::string& contents) {
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), error);
  const std::string partial = path + "." + std::to_string(std::random_device()());
  std::ofstream file(partial, std::ios::binary);
  file << cache_header(identity, contents) << contents;
  file.close();
  if (file) std::filesystem::rename(partial, path, error);
  std::filesystem::remove(partial, error);
}

}  // namespace pumice::vulkan
