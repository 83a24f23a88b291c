#include "backends/vulkan/quirks.h"

namespace pumice::vulkan {

Quirks quirks_of(const DriverIdentity& identity) {
  const bool intel = identity.vendor == 0x8086, amd = identity.vendor == 0x1002;
  const bool nvidia = identity.driver == VK_DRIVER_ID_NVIDIA_PROPRIETARY;
  const bool lavapipe = identity.driver == VK_DRIVER_ID_MESA_LLVMPIPE;
  const bool amds_own =
      identity.driver == VK_DRIVER_ID_AMD_PROPRIETARY || identity.driver == VK_DRIVER_ID_AMD_OPEN_SOURCE;
  // Xe2 dropped subgroups of 8, and RDNA3 brought both matrix units and that dot product.
  const bool before_xe2 = intel && identity.narrowest_subgroup < 16;
  const bool before_rdna3 = !identity.has_mixed_sign_dot_product;

  return {
      // As ggml found: it loses on the Arc A770, and AMD's own driver lists it on GPUs that have no matrix units.
      .slow_khr_tier = before_xe2 || (amds_own && before_rdna3),
      .subgroups_vary = intel && identity.narrowest_subgroup == 0,
      .prefers_narrow_subgroups = intel,
      .has_few_registers = !nvidia && !amd && !lavapipe,
      .spills_in_wide_workgroups = !nvidia && !lavapipe,
      .shared_memory_limits_waves = amd,
      .cuts_loops_short = lavapipe,
      .packs_to_nearest = nvidia,
      .starts_in_order = nvidia || lavapipe,
  };
}

}  // namespace pumice::vulkan
