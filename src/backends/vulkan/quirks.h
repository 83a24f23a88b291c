#pragma once

// What is known of particular drivers, and that Vulkan gives no way to ask.

#include "backends/vulkan/api.h"

namespace pumice::vulkan {

/// What tells drivers, and generations of GPU, apart.
struct DriverIdentity {
  std::uint32_t vendor = 0;
  VkDriverId driver = {};
  /// The least subgroup size that a pipeline may require; 0 if it can require none.
  std::uint32_t narrowest_subgroup = 0;
  bool has_mixed_sign_dot_product = false;
};

struct Quirks {
  /// The KHR tier is listed, but slower than the portable one.
  bool slow_khr_tier = false;
  /// Each shader gets a subgroup size of the compiler's choosing, so checking one says nothing of the others.
  bool subgroups_vary = false;
  /// A thread's registers are divided among its lanes, so wide subgroups spill.
  bool prefers_narrow_subgroups = false;
  /// A thread has about 128 registers, where NVIDIA's and AMD's have 256. A GPU that we do not know counts as such.
  bool has_few_registers = false;
  /// A workgroup of 1,024 threads leaves each too few registers.
  bool spills_in_wide_workgroups = false;
  /// 16 subgroups share 64 KB of shared memory when a compute unit is half full.
  bool shared_memory_limits_waves = false;
  /// An invocation's loops end, silently, after 65,535 trips in all.
  bool cuts_loops_short = false;
  /// Vulkan leaves the rounding of packHalf2x16 open, and Mesa's AMD driver truncates.
  bool packs_to_nearest = false;
  /// Every workgroup of a dispatch starts before any of a later one. Vulkan does not promise it.
  bool starts_in_order = false;
};

Quirks quirks_of(const DriverIdentity& identity);

}  // namespace pumice::vulkan
