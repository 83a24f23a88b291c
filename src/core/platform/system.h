#pragma once

// The machine, the user and the process.

#include <cstddef>
#include <string>
#include <vector>

#include <pumice/export.h>

namespace pumice::platform {

/// The first of these variables that is set and not empty; else "".
PUMICE_API std::string environment(std::initializer_list<const char*> names);
/// True for a variable that is set to nothing, too.
bool is_in_environment(const char* name);

/// "." for a user who has none.
PUMICE_API std::string home_folder();
/// Where the user's programs keep what they can rebuild; empty if there is no such place. XDG_CACHE_HOME comes first.
PUMICE_API std::string cache_folder();
PUMICE_API std::vector<std::string> font_folders();

/// The cores that this process may use: its affinity mask, limited by its cgroup's quota. At least 1.
PUMICE_API int available_cores();
#ifdef __linux__
/// The tightest CPU quota of this process's cgroups (v1 or v2) in whole cores, rounded up; 0 when there is none.
/// `root` is put before /proc and /sys.
PUMICE_API int cgroup_core_quota(const std::string& root = "");
#endif

/// These two give 0 where the system does not say.
PUMICE_API std::size_t physical_memory_bytes();
/// One core's share.
PUMICE_API std::size_t level2_cache_bytes();
/// On Arm, only the system can say what the processor has.
PUMICE_API bool has_neon_dot_product();

/// A hint, for memory that is not yet touched.
void ask_for_huge_pages(void* memory, std::size_t bytes);

/// A number that is different in the child of any later fork.
unsigned fork_count();

/// Loads a shared library for the rest of the process, and finds a function in it. Else null, with the `reason`.
PUMICE_API void* load_function(const std::string& library, const char* name, std::string& reason);
/// If that library is loaded, it is never unloaded.
void pin_library(const std::string& library);

/// NVIDIA's CUDA driver.
#ifdef _WIN32
inline constexpr const char* cuda_library = "nvcuda.dll";
#else
inline constexpr const char* cuda_library = "libcuda.so.1";
#endif

/// The libraries that may give `vkGetInstanceProcAddr`, best first.
PUMICE_API std::vector<std::string> vulkan_libraries();
/// Whether Vulkan is a layer over another API, whose devices the loader lists only on request.
#ifdef __APPLE__
inline constexpr bool vulkan_is_layered = true;
#else
inline constexpr bool vulkan_is_layered = false;
#endif

}  // namespace pumice::platform
