#include "backends/vulkan/adapter.h"

#include <algorithm>
#include <cstring>

#include "core/check.h"
#include "core/text.h"

namespace pumice::vulkan {
namespace {

/// Asks one physical device about one struct at a time.
class Survey {
 public:
  Survey(const Api& api, VkPhysicalDevice device)
      : api(api), device(device), extensions_(enumerate<VkExtensionProperties>([&](auto* n, auto* items) {
          api.EnumerateDeviceExtensionProperties(device, nullptr, n, items);
        })) {}

  bool has(const char* name) const {
    return std::ranges::any_of(extensions_,
                               [&](const auto& found) { return std::strcmp(found.extensionName, name) == 0; });
  }

  template <class Features>
  Features features(VkStructureType type) const {
    Features result{type};
    VkPhysicalDeviceFeatures2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &result};
    api.GetPhysicalDeviceFeatures2(device, &head);
    return result;
  }

  template <class Properties>
  Properties properties(VkStructureType type) const {
    Properties result{type};
    VkPhysicalDeviceProperties2 head{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &result};
    api.GetPhysicalDeviceProperties2(device, &head);
    return result;
  }

  auto features12() const {
    return features<VkPhysicalDeviceVulkan12Features>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
  }
  auto properties11() const {
    return properties<VkPhysicalDeviceVulkan11Properties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES);
  }

  const Api& api;
  VkPhysicalDevice device;

 private:
  std::vector<VkExtensionProperties> extensions_;
};

std::string first_missing_feature(const Survey& survey, const Adapter& adapter) {
  const Hardware& hardware = adapter.hardware;
  const auto core11 =
      survey.features<VkPhysicalDeviceVulkan11Features>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES);
  const auto core12 = survey.features12();
  if (!core12.bufferDeviceAddress) return "bufferDeviceAddress";
  if (!core12.timelineSemaphore) return "timelineSemaphore";
  if (!core11.storageBuffer16BitAccess) return "storageBuffer16BitAccess";
  if (!core12.storageBuffer8BitAccess) return "storageBuffer8BitAccess";
  const VkSubgroupFeatureFlags operations = survey.properties11().subgroupSupportedOperations;
  if ((operations & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) == 0) return "subgroup shuffles";
  if ((operations & VK_SUBGROUP_FEATURE_VOTE_BIT) == 0) return "subgroup votes";
  if (adapter.quirks.subgroups_vary) return "subgroup size control";
  if (hardware.max_threads < 256) return "workgroups of 256 threads";
  return hardware.shared_bytes < 32768 ? "32 KB of shared memory" : "";
}

/// The sizes that a pipeline may require; zeros if it can require none.
VkPhysicalDeviceSubgroupSizeControlProperties survey_subgroups(const Survey& survey, Adapter& adapter) {
  adapter.hardware.subgroup = static_cast<int>(survey.properties11().subgroupSize);
  if (!survey.has(VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME)) return {};
  const auto features = survey.features<VkPhysicalDeviceSubgroupSizeControlFeatures>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_FEATURES);
  const auto sizes = survey.properties<VkPhysicalDeviceSubgroupSizeControlProperties>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES);
  adapter.controls_subgroups = features.subgroupSizeControl && features.computeFullSubgroups;
  adapter.can_require_subgroup_size =
      adapter.controls_subgroups && (sizes.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  return adapter.can_require_subgroup_size ? sizes : VkPhysicalDeviceSubgroupSizeControlProperties{};
}

bool has_mixed_sign_dot_product(const Survey& survey) {
  return survey.has(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME) &&
         survey
             .properties<VkPhysicalDeviceShaderIntegerDotProductProperties>(
                 VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES)
             .integerDotProduct4x8BitPackedMixedSignednessAccelerated;
}

void choose_subgroup(const VkPhysicalDeviceSubgroupSizeControlProperties& sizes, Adapter& adapter) {
  Hardware& hardware = adapter.hardware;
  const std::uint32_t preferred = adapter.quirks.prefers_narrow_subgroups ? 8 : 32;
  const std::uint32_t size = std::clamp(preferred, sizes.minSubgroupSize, sizes.maxSubgroupSize);
  hardware.subgroup = static_cast<int>(size);
  hardware.max_threads = static_cast<int>(
      std::min<std::int64_t>(hardware.max_threads, std::int64_t{sizes.maxComputeWorkgroupSubgroups} * size));
}

/// A CPU driver counts too, so that tests reach that shader.
bool has_fast_byte_dots(const Survey& survey, bool is_gpu) {
  return survey.has(VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME) &&
         (!is_gpu || survey
                         .properties<VkPhysicalDeviceShaderIntegerDotProductProperties>(
                             VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES)
                         .integerDotProduct4x8BitPackedSignedAccelerated);
}

int count_compute_units(const Survey& survey, VkPhysicalDeviceType type) {
  if (survey.has(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) {
    return static_cast<int>(survey
                                .properties<VkPhysicalDeviceShaderSMBuiltinsPropertiesNV>(
                                    VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV)
                                .shaderSMCount);
  }
  if (survey.has(VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME)) {
    const auto core = survey.properties<VkPhysicalDeviceShaderCorePropertiesAMD>(
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD);
    return static_cast<int>(core.shaderEngineCount * core.shaderArraysPerEngineCount * core.computeUnitsPerShaderArray);
  }
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 32 : 8;  // Typical, where the driver does not say.
}

#ifdef PUMICE_COOPERATIVE_SHADERS

template <class Shape>
bool multiplies_f16_into_f32(const Shape& shape) {
  return shape.AType == VK_COMPONENT_TYPE_FLOAT16_KHR && shape.BType == VK_COMPONENT_TYPE_FLOAT16_KHR &&
         shape.CType == VK_COMPONENT_TYPE_FLOAT32_KHR && shape.ResultType == VK_COMPONENT_TYPE_FLOAT32_KHR;
}

/// Picks the largest fragment whose sides are 8 or 16.
bool has_khr_tier(const Survey& survey, Adapter& adapter) {
  const auto core12 = survey.features12();
  if (!survey.has(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME) || !core12.shaderFloat16 || !core12.vulkanMemoryModel ||
      !adapter.controls_subgroups) {
    return false;
  }
  const auto features = survey.features<VkPhysicalDeviceCooperativeMatrixFeaturesKHR>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR);
  const auto list = survey.api.find<PFN_vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR>(
      "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR");
  if (list == nullptr || !features.cooperativeMatrix) return false;
  std::uint32_t best = 0;
  for (const auto& shape :
       enumerate([&](auto*n, auto*items) { list(survey.device, n, items); },
                 VkCooperativeMatrixPropertiesKHR{VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR})) {
    const bool fits = std::ranges::all_of(std::array{shape.MSize, shape.NSize, shape.KSize},
                                          [](std::uint32_t side) { return side == 8 || side == 16; });
    const std::uint32_t volume = shape.MSize * shape.NSize * shape.KSize;
    if (!fits || !multiplies_f16_into_f32(shape) || shape.scope != VK_SCOPE_SUBGROUP_KHR || volume <= best) continue;
    best = volume;
    adapter.hardware.fragment_m = static_cast<int>(shape.MSize);
    adapter.hardware.fragment_n = static_cast<int>(shape.NSize);
    adapter.hardware.fragment_k = static_cast<int>(shape.KSize);
  }
  return best > 0;
}

bool has_nv_tier(const Survey& survey) {
  if (!survey.has(VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME)) return false;
  const auto features = survey.features<VkPhysicalDeviceCooperativeMatrix2FeaturesNV>(
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_2_FEATURES_NV);
  const auto list = survey.api.find<PFN_vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV>(
      "vkGetPhysicalDeviceCooperativeMatrixFlexibleDimensionsPropertiesNV");
  if (list == nullptr || !features.cooperativeMatrixWorkgroupScope || !features.cooperativeMatrixFlexibleDimensions ||
      !features.cooperativeMatrixTensorAddressing || !features.cooperativeMatrixPerElementOperations ||
      !features.cooperativeMatrixReductions || !features.cooperativeMatrixConversions) {
    return false;
  }
  const auto shapes = enumerate([&](auto* n, auto* items) { list(survey.device, n, items); },
                                VkCooperativeMatrixFlexibleDimensionsPropertiesNV{
                                    VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_FLEXIBLE_DIMENSIONS_PROPERTIES_NV});
  return std::ranges::all_of(std::array{128U, 256U}, [&](std::uint32_t threads) {
    return std::ranges::any_of(shapes, [&](const auto& shape) {
      return multiplies_f16_into_f32(shape) && shape.scope == VK_SCOPE_WORKGROUP_KHR &&
             shape.workgroupInvocations == threads &&
             std::max({shape.MGranularity, shape.NGranularity, shape.KGranularity}) <= 32;
    });
  });
}

#endif

}  // namespace

Adapter::Adapter(const Api& api, VkPhysicalDevice handle) : handle(handle) {
  api.GetPhysicalDeviceProperties(handle, &properties);
  api.GetPhysicalDeviceMemoryProperties(handle, &memory);
  queue_families = enumerate<VkQueueFamilyProperties>(
      [&](auto* n, auto* items) { api.GetPhysicalDeviceQueueFamilyProperties(handle, n, items); });
  info.description = properties.deviceName;
  info.is_gpu = properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU;
  if (properties.apiVersion < VK_API_VERSION_1_2) {
    unusable = "it lacks Vulkan 1.2";
    return;
  }

  const Survey survey(api, handle);
  const auto core12 =
      survey.properties<VkPhysicalDeviceVulkan12Properties>(VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES);
  info.description += fmt::format(", driver {}", static_cast<const char*>(core12.driverInfo));
  info.precision = info.is_gpu && survey.features12().shaderFloat16 ? Precision::f16 : Precision::f32;
  for (std::uint32_t i = 0; i < memory.memoryHeapCount; ++i) {
    if ((memory.memoryHeaps[i].flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) == 0) continue;
    info.memory_bytes = std::max<std::size_t>(info.memory_bytes, memory.memoryHeaps[i].size);
  }
  if (core12.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY) cuda_uuid = std::to_array(survey.properties11().deviceUUID);
  can_round_f16_to_even = core12.shaderRoundingModeRTEFloat16;
  can_preserve_nan = core12.shaderSignedZeroInfNanPreserveFloat32;
  is_portability_subset = survey.has("VK_KHR_portability_subset");
  const auto subgroup_sizes = survey_subgroups(survey, *this);
  quirks = quirks_of(
      {properties.vendorID, core12.driverID, subgroup_sizes.minSubgroupSize, has_mixed_sign_dot_product(survey)});

  const VkPhysicalDeviceLimits& limits = properties.limits;
  hardware.max_threads =
      static_cast<int>(std::min({limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0], 1024U}));
  hardware.is_software = !info.is_gpu;
  hardware.packs_f16 = survey.features12().shaderFloat16 && (core12.shaderDenormPreserveFloat16 || !info.is_gpu);
  can_keep_subnormal_f16 = core12.shaderDenormPreserveFloat16;
  hardware.dots_bytes = has_fast_byte_dots(survey, info.is_gpu);
  hardware.shared_bytes = limits.maxComputeSharedMemorySize;
  hardware.compute_units = count_compute_units(survey, properties.deviceType);
  hardware.max_bytes = std::min<std::uint64_t>(survey.properties11().maxMemoryAllocationSize, 0xFFFF0000);
  if (quirks.cuts_loops_short) hardware.max_loop_trips = 65535;
  if (quirks.has_few_registers) hardware.registers = 128;
  if (quirks.spills_in_wide_workgroups) hardware.max_threads = std::min(hardware.max_threads, 512);
  if (quirks.shared_memory_limits_waves) hardware.shared_bytes_each = 4096;
  if (can_require_subgroup_size) choose_subgroup(subgroup_sizes, *this);
  if (const std::string missing = first_missing_feature(survey, *this); !missing.empty()) {
    unusable = "it lacks " + missing;
    return;
  }

  info.tiers = {Tier::portable};
#ifdef PUMICE_COOPERATIVE_SHADERS
  if (has_khr_tier(survey, *this)) info.tiers.push_back(Tier::khr);
  if (info.tiers.size() == 2 && properties.apiVersion >= VK_API_VERSION_1_3 && has_nv_tier(survey))
    info.tiers.push_back(Tier::nv);
#endif
  if (quirks.slow_khr_tier && info.tiers.size() > 1) info.note = "this driver's khr tier is known to be slow";
  choose_tier(Tier::automatic);
}

void Adapter::choose_tier(Tier tier) {
  if (!unusable.empty()) fail(ErrorKind::unsupported, "cannot use {}: {}", info.description, unusable);
  if (tier != Tier::automatic && std::ranges::count(info.tiers, tier) == 0) {
#ifdef PUMICE_COOPERATIVE_SHADERS
    const char* reason = "";
#else
    const char* reason = " (this build's glslang was too old for the others)";
#endif
    fail(ErrorKind::unsupported, "{} has no {} tier; it has: {}{}", info.description, to_string(tier),
         join(info.tiers, [](Tier other) { return to_string(other); }), reason);
  }
  const Tier fastest = quirks.slow_khr_tier ? Tier::portable : info.tiers.back();
  hardware.tier = info.tier = tier == Tier::automatic ? fastest : tier;
}

void Adapter::configure(const DeviceOptions& options) {
  choose_tier(options.tier);
  // The portable tier lacks Vulkan's memory model.
  hardware.relays = options.relay && quirks.starts_in_order && hardware.tier != Tier::portable;
}

void add_note(std::string& note, const std::string& reason) {
  if (note.find(reason) == std::string::npos) note += (note.empty() ? "" : "; ") + reason;
}

FeatureChain::FeatureChain(const Adapter& adapter) {
  void** tail = &core11_.pNext;
  const auto link = [&](auto& features, const char* extension) {
    *tail = &features;
    tail = &features.pNext;
    if (extension != nullptr) extensions_.push_back(extension);
  };
  core11_.storageBuffer16BitAccess = VK_TRUE;
  core12_.storageBuffer8BitAccess = core12_.bufferDeviceAddress = core12_.timelineSemaphore = VK_TRUE;
  core12_.shaderFloat16 = adapter.hardware.packs_f16;
  link(core12_, adapter.is_portability_subset ? "VK_KHR_portability_subset" : nullptr);
  if (adapter.hardware.dots_bytes) {
    dots_.shaderIntegerDotProduct = VK_TRUE;
    link(dots_, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
  }
  if (adapter.controls_subgroups) {
    subgroups_.subgroupSizeControl = subgroups_.computeFullSubgroups = VK_TRUE;
    link(subgroups_, VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME);
  }
#ifdef PUMICE_COOPERATIVE_SHADERS
  if (adapter.hardware.tier >= Tier::khr) {
    core12_.shaderFloat16 = core12_.vulkanMemoryModel = khr_.cooperativeMatrix = VK_TRUE;
    link(khr_, VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
  }
  if (adapter.hardware.tier == Tier::nv) {
    nv_.cooperativeMatrixWorkgroupScope = nv_.cooperativeMatrixFlexibleDimensions = VK_TRUE;
    nv_.cooperativeMatrixTensorAddressing = nv_.cooperativeMatrixPerElementOperations = VK_TRUE;
    nv_.cooperativeMatrixReductions = nv_.cooperativeMatrixConversions = VK_TRUE;
    maintenance_.maintenance4 = VK_TRUE;  // SPIR-V 1.6 states workgroup sizes in a way that needs it.
    link(maintenance_, nullptr);
    link(nv_, VK_NV_COOPERATIVE_MATRIX_2_EXTENSION_NAME);
  }
#endif
}

}  // namespace pumice::vulkan
