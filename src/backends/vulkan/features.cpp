#include "backends/vulkan/features.h"

#include <cstddef>
#include <cstring>

namespace pumice::vulkan {
namespace {

// clang-format off
#define PUMICE_PLACE(flag, Struct, TYPE) {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_##TYPE, offsetof(VkPhysicalDevice##Struct, flag)}
#define PUMICE_CORE(flag, Struct, TYPE, minor)                  \
  {#flag, PUMICE_PLACE(flag, Struct##Features, TYPE##_FEATURES), \
   PUMICE_PLACE(flag, Vulkan1##minor##Features, VULKAN_1_##minor##_FEATURES)}
#define PUMICE_EXTENSION(flag, Struct, TYPE) {#flag, PUMICE_PLACE(flag, Struct, TYPE), PUMICE_PLACE(flag, Struct, TYPE)}
#define PUMICE_NV(flag) PUMICE_EXTENSION(flag, CooperativeMatrix2FeaturesNV, COOPERATIVE_MATRIX_2_FEATURES_NV)

/// Every flag that `FeatureChain` may set.
constexpr Feature known_features[] = {
    PUMICE_CORE(storageBuffer16BitAccess, 16BitStorage, 16BIT_STORAGE, 1),
    PUMICE_CORE(storageBuffer8BitAccess, 8BitStorage, 8BIT_STORAGE, 2),
    PUMICE_CORE(bufferDeviceAddress, BufferDeviceAddress, BUFFER_DEVICE_ADDRESS, 2),
    PUMICE_CORE(timelineSemaphore, TimelineSemaphore, TIMELINE_SEMAPHORE, 2),
    PUMICE_CORE(shaderFloat16, ShaderFloat16Int8, SHADER_FLOAT16_INT8, 2),
    PUMICE_CORE(vulkanMemoryModel, VulkanMemoryModel, VULKAN_MEMORY_MODEL, 2),
    PUMICE_CORE(subgroupSizeControl, SubgroupSizeControl, SUBGROUP_SIZE_CONTROL, 3),
    PUMICE_CORE(computeFullSubgroups, SubgroupSizeControl, SUBGROUP_SIZE_CONTROL, 3),
    PUMICE_CORE(maintenance4, Maintenance4, MAINTENANCE_4, 3),
#ifdef PUMICE_COOPERATIVE_SHADERS
    PUMICE_EXTENSION(cooperativeMatrix, CooperativeMatrixFeaturesKHR, COOPERATIVE_MATRIX_FEATURES_KHR),
    PUMICE_NV(cooperativeMatrixWorkgroupScope),
    PUMICE_NV(cooperativeMatrixFlexibleDimensions),
    PUMICE_NV(cooperativeMatrixTensorAddressing),
    PUMICE_NV(cooperativeMatrixPerElementOperations),
    PUMICE_NV(cooperativeMatrixReductions),
    PUMICE_NV(cooperativeMatrixConversions),
#endif
};
// clang-format on

#undef PUMICE_NV
#undef PUMICE_EXTENSION
#undef PUMICE_CORE
#undef PUMICE_PLACE

/// Null if no struct of the chain has it.
VkBool32* find_flag(const Feature& feature, const void* chain) {
  while (chain != nullptr) {
    VkBaseInStructure link;
    std::memcpy(&link, chain, sizeof link);  // The structs are of many types, so a cast would break aliasing rules.
    for (const Feature::Place& place : {feature.in_extension, feature.in_core}) {
      if (link.sType != place.type) continue;
      return reinterpret_cast<VkBool32*>(static_cast<char*>(const_cast<void*>(chain)) + place.offset);
    }
    chain = link.pNext;
  }
  return nullptr;
}

}  // namespace

std::vector<Feature> features_in(const void* chain) {
  std::vector<Feature> found;
  for (const Feature& feature : known_features) {
    if (is_enabled(feature, chain)) found.push_back(feature);
  }
  return found;
}

bool is_enabled(const Feature& feature, const void* chain) {
  const VkBool32* flag = find_flag(feature, chain);
  return flag != nullptr && *flag != VK_FALSE;
}

void enable(const Feature& feature, const void*& chain, std::list<FeatureStruct>& added) {
  // A version's struct may not share a chain with any that it took in, so only an extension's is safe to add.
  if (find_flag(feature, chain) == nullptr)
    chain = &added.emplace_back(FeatureStruct{feature.in_extension.type, chain, {}});
  *find_flag(feature, chain) = VK_TRUE;
}

}  // namespace pumice::vulkan
