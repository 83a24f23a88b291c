#include <sys/sysctl.h>

#include <algorithm>
#include <cstdint>

#include "core/platform/path.h"
#include "core/platform/system.h"
#include "core/utf8.h"

namespace pumice::platform {
namespace {

/// 0 where there is no such setting. One of four bytes fills the low half.
std::uint64_t system_number(const char* name) {
  std::uint64_t value = 0;
  std::size_t bytes = sizeof value;
  return ::sysctlbyname(name, &value, &bytes, nullptr, 0) == 0 ? value : 0;
}

}  // namespace

std::string fold_case(const std::string& path) { return lower_case(path); }

std::vector<std::string> font_folders() { return {"/System/Library/Fonts", "/Library/Fonts"}; }

int available_cores() { return std::max(1, static_cast<int>(system_number("hw.activecpu"))); }

std::size_t level2_cache_bytes() {
  // On Apple's chips a cluster of cores shares one. Level 0 is the fast cores.
  const std::uint64_t sharers = system_number("hw.perflevel0.cpusperl2");
  return sharers > 0 ? system_number("hw.perflevel0.l2cachesize") / sharers : system_number("hw.l2cachesize");
}

bool has_neon_dot_product() { return system_number("hw.optional.arm.FEAT_DotProd") != 0; }

void ask_for_huge_pages(void* /*memory*/, std::size_t /*bytes*/) {}

std::vector<std::string> vulkan_libraries() {
  std::vector<std::string> folders = {"", "@rpath/", "@executable_path/", "@executable_path/../Frameworks/"};
  if (const std::string sdk = environment({"VULKAN_SDK"}); !sdk.empty()) folders.push_back(sdk + "/lib/");
  // dlopen looks in none of those of Homebrew, the SDK's installer and MacPorts.
  folders.insert(folders.end(), {"/opt/homebrew/lib/", "/usr/local/lib/", "/opt/local/lib/"});
  std::vector<std::string> libraries;
  // MoltenVK also works alone, with no loader.
  for (const char* name : {"libvulkan.1.dylib", "libMoltenVK.dylib"}) {
    for (const std::string& folder : folders) libraries.push_back(folder + name);
  }
  return libraries;
}

}  // namespace pumice::platform
