#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <memory>
#include <thread>

#include "core/platform/path.h"
#include "core/platform/system.h"

namespace pumice::platform {
namespace {

int affinity_cores() {
  std::vector<cpu_set_t> mask(8);  // 8,192 cores, the most that Linux can be built for.
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  if (sched_getaffinity(0, bytes, mask.data()) == 0) return CPU_COUNT_S(bytes, mask.data());
  return static_cast<int>(std::thread::hardware_concurrency());
}

/// The quota that one cgroup folder sets, or 0. Version 2 writes "max" for none, and version 1 writes -1.
int quota_in_folder(const std::string& folder) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return 0;
  return static_cast<int>(std::min<std::int64_t>((quota - 1) / period + 1, 1 << 20));
}

int tighter_quota(int a, int b) { return a == 0 || b == 0 ? std::max(a, b) : std::min(a, b); }

}  // namespace

std::string fold_case(const std::string& path) { return path; }

std::vector<std::string> font_folders() { return {"/usr/share/fonts", "/usr/local/share/fonts"}; }

int cgroup_core_quota(const std::string& root) {
  int cores = 0;
  std::ifstream groups(root + "/proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const std::string mount = root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // Every ancestor's limit applies, and a container may see its own group as the mount's top.
    cores = tighter_quota(cores, quota_in_folder(mount));
    for (; path.starts_with('/'); path.erase(path.rfind('/'))) {
      cores = tighter_quota(cores, quota_in_folder(mount + path));
    }
  }
  return cores;
}

int available_cores() { return std::max(1, tighter_quota(affinity_cores(), cgroup_core_quota())); }

std::size_t level2_cache_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  return std::max(0L, ::sysconf(_SC_LEVEL2_CACHE_SIZE));
#else
  return 0;
#endif
}

bool has_neon_dot_product() {
#ifdef __aarch64__
  return (::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

void ask_for_huge_pages(void* memory, std::size_t bytes) {
  constexpr std::size_t huge_page = 2 << 20;
  if (std::align(huge_page, huge_page, memory, bytes)) ::madvise(memory, bytes / huge_page * huge_page, MADV_HUGEPAGE);
}

std::vector<std::string> vulkan_libraries() { return {"libvulkan.so.1"}; }

}  // namespace pumice::platform
