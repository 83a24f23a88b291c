#pragma once

#include "backends/vulkan/api.h"
#include "backends/vulkan/hardware.h"
#include "backends/vulkan/quirks.h"
#include "backends/vulkan/visible_gpu.h"

namespace pumice::vulkan {

/// What a physical device offers, and what Pumice would enable on it.
struct Adapter {
  Adapter(const Api& api, VkPhysicalDevice handle);

  /// Sets `hardware.tier` and `info.tier`. Throws if the device is unusable or lacks the tier.
  void choose_tier(Tier tier);
  /// Chooses the tier, and sets `hardware.relays`.
  void configure(const DeviceOptions& options);

  VkPhysicalDevice handle;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  std::vector<VkQueueFamilyProperties> queue_families;
  DeviceInfo info;
  Hardware hardware;
  Quirks quirks;
  std::string unusable;  ///< Why Pumice cannot run here; empty if it can.
  /// Only under NVIDIA's own driver, where CUDA knows the GPU by it too.
  std::optional<Uuid> cuda_uuid;

  bool controls_subgroups = false;
  bool can_require_subgroup_size = false;
  bool can_round_f16_to_even = false;
  bool can_keep_subnormal_f16 = false;
  bool can_preserve_nan = false;
  bool is_portability_subset = false;
};

/// Adds a reason to a `DeviceInfo::note`, unless it is there.
void add_note(std::string& note, const std::string& reason);

/// The extensions and the chain of features that a device must be created with.
class FeatureChain {
 public:
  explicit FeatureChain(const Adapter& adapter);
  FeatureChain(const FeatureChain&) = delete;
  FeatureChain& operator=(const FeatureChain&) = delete;

  const std::vector<const char*>& extensions() const { return extensions_; }
  void* head() { return &core11_; }

 private:
  std::vector<const char*> extensions_;
  VkPhysicalDeviceVulkan11Features core11_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features core12_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceSubgroupSizeControlFeatures subgroups_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductFeatures dots_{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
  VkPhysicalDeviceMaintenance4Features maintenance_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_4_FEATURES};
#ifdef PUMICE_COOPERATIVE_SHADERS
  VkPhysicalDeviceCooperativeMatrixFeaturesKHR khr_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR};
  VkPhysicalDeviceCooperativeMatrix2FeaturesNV nv_{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_2_FEATURES_NV};
#endif
};

}  // namespace pumice::vulkan
