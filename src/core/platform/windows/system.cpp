#include "core/platform/system.h"

#include <algorithm>
#include <bit>

#include "core/platform/path.h"
#include "core/platform/windows/win32.h"

namespace pumice::platform {

std::string environment(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const std::wstring value = returned_string(
        [&](wchar_t* to, DWORD size) { return ::GetEnvironmentVariableW(widen(name).c_str(), to, size); });
    if (!value.empty()) return narrow(value);
  }
  return {};
}

bool is_in_environment(const char* name) { return ::GetEnvironmentVariableW(widen(name).c_str(), nullptr, 0) != 0; }

std::string home_folder() {
  const std::string home = environment({"USERPROFILE"});
  return home.empty() ? "." : to_text(to_path(home));
}

std::string cache_folder() { return to_text(to_path(environment({"XDG_CACHE_HOME", "LOCALAPPDATA"}))); }

std::vector<std::string> font_folders() { return {environment({"SystemRoot"}) + "/Fonts"}; }

int available_cores() {
  // A mask covers one group, of up to 64 cores. Unless it has been narrowed, threads may run in every group.
  DWORD_PTR allowed = 0, present = 0;
  const bool is_narrowed = ::GetProcessAffinityMask(::GetCurrentProcess(), &allowed, &present) && allowed != present;
  return std::max(
      1, is_narrowed ? std::popcount(allowed) : static_cast<int>(::GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)));
}

std::size_t physical_memory_bytes() {
  MEMORYSTATUSEX status{.dwLength = sizeof(MEMORYSTATUSEX)};
  return ::GlobalMemoryStatusEx(&status) ? status.ullTotalPhys : 0;
}

std::size_t level2_cache_bytes() {
  DWORD bytes = 0;
  ::GetLogicalProcessorInformation(nullptr, &bytes);
  std::vector<SYSTEM_LOGICAL_PROCESSOR_INFORMATION> parts(bytes / sizeof(SYSTEM_LOGICAL_PROCESSOR_INFORMATION));
  if (!::GetLogicalProcessorInformation(parts.data(), &bytes)) return 0;
  for (const SYSTEM_LOGICAL_PROCESSOR_INFORMATION& part : parts) {
    if (part.Relationship == RelationCache && part.Cache.Level == 2) return part.Cache.Size;
  }
  return 0;
}

bool has_neon_dot_product() {
  constexpr DWORD feature = 43;  // PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE
  return ::IsProcessorFeaturePresent(feature) != 0;
}

// Large pages need a privilege that users do not have.
void ask_for_huge_pages(void* /*memory*/, std::size_t /*bytes*/) {}

unsigned fork_count() { return 0; }

void* load_function(const std::string& library, const char* name, std::string& reason) {
  // The program's folder and the system's, but not the working folder, which may hold anything.
  const std::wstring wide = widen(library);
  const HMODULE module = ::LoadLibraryExW(wide.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  const FARPROC function = module != nullptr ? ::GetProcAddress(module, name) : nullptr;
  if (function == nullptr) reason = last_error().insert(0, library + ": ");
  return reinterpret_cast<void*>(function);
}

void pin_library(const std::string& library) {
  HMODULE module = nullptr;
  ::GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, widen(library).c_str(), &module);
}

std::vector<std::string> vulkan_libraries() { return {"vulkan-1.dll"}; }

}  // namespace pumice::platform
