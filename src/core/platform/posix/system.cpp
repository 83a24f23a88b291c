// What Linux and macOS share. The rest is in linux.cpp and macos.cpp.

#include "core/platform/system.h"

#include <dlfcn.h>
#include <pthread.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>

namespace pumice::platform {

std::string environment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* const value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return {};
}

bool is_in_environment(const char* name) { return std::getenv(name) != nullptr; }

std::string home_folder() {
  if (std::string home = environment({"HOME"}); !home.empty()) return home;
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  ::getpwuid_r(::getuid(), &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_dir : ".";
}

std::string cache_folder() {
#ifdef __APPLE__
  constexpr const char* usual = "/Library/Caches";
#else
  constexpr const char* usual = "/.cache";
#endif
  if (std::string chosen = environment({"XDG_CACHE_HOME"}); !chosen.empty()) return chosen;
  const std::string home = environment({"HOME"});
  return home.empty() ? "" : home + usual;
}

std::size_t physical_memory_bytes() { return std::max(0L, ::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE); }

unsigned fork_count() {
  static std::atomic<unsigned> count = 0;
  [[maybe_unused]] static const int registered = ::pthread_atfork(nullptr, nullptr, [] { ++count; });
  return count;
}

void* load_function(const std::string& library, const char* name, std::string& reason) {
  void* const handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const function = handle != nullptr ? ::dlsym(handle, name) : nullptr;
  if (function == nullptr) {
    const char* const error = ::dlerror();
    reason = error != nullptr ? error : library;
  }
  return function;
}

void pin_library(const std::string& library) {
  if (void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE)) ::dlclose(handle);
}

}  // namespace pumice::platform
