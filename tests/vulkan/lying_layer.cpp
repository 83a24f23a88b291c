// A Vulkan layer that turns a sound driver into one that breaks Pumice's assumptions. PUMICE_LIES names the lies, with
// spaces between. It serves one driver, whose functions are the same for every instance and device.

#include <pumice/export.h>
#include <vulkan/vk_layer.h>

#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

namespace {

bool lies(const std::string& name) {
  const char* names = std::getenv("PUMICE_LIES");
  return names != nullptr && (" " + std::string(names) + " ").find(" " + name + " ") != std::string::npos;
}

PFN_vkGetInstanceProcAddr next_instance_address = nullptr;
PFN_vkGetDeviceProcAddr next_device_address = nullptr;
VkInstance latest_instance = VK_NULL_HANDLE;
VkDevice latest_device = VK_NULL_HANDLE;

#define NEXT(name) reinterpret_cast<PFN_vk##name>(next_instance_address(latest_instance, "vk" #name))
#define NEXT_OF(device, name) reinterpret_cast<PFN_vk##name>(next_device_address(device, "vk" #name))

/// The first struct of that type in a chain, or null.
template <class Struct>
Struct* find_in(const void* chain, VkStructureType type) {
  for (const auto* link = static_cast<const VkBaseInStructure*>(chain); link != nullptr; link = link->pNext) {
    if (link->sType == type) return reinterpret_cast<Struct*>(const_cast<VkBaseInStructure*>(link));
  }
  return nullptr;
}

/// Takes this layer's link from the loader's list.
template <class Info>
auto take_link(const void* chain, VkStructureType type) {
  Info* info = find_in<Info>(chain, type);
  while (info->function != VK_LAYER_LINK_INFO) info = find_in<Info>(info->pNext, type);
  const auto link = *info->u.pLayerInfo;
  info->u.pLayerInfo = link.pNext;
  return link;
}

// ---- What the driver says

void get_properties(VkPhysicalDevice device, VkPhysicalDeviceProperties* properties) {
  NEXT(GetPhysicalDeviceProperties)(device, properties);
  if (lies("gpu")) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  if (lies("newer")) ++properties->driverVersion;
  if (lies("intel")) properties->vendorID = 0x8086;
}

void get_properties2(VkPhysicalDevice device, VkPhysicalDeviceProperties2* head) {
  NEXT(GetPhysicalDeviceProperties2)(device, head);
  if (auto* core11 = find_in<VkPhysicalDeviceVulkan11Properties>(
          head->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES)) {
    if (lies("subgroup-size")) core11->subgroupSize *= 2;
  }
  if (auto* sizes = find_in<VkPhysicalDeviceSubgroupSizeControlProperties>(
          head->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_SIZE_CONTROL_PROPERTIES)) {
    if (lies("subgroup-size") || lies("no-size-control")) sizes->requiredSubgroupSizeStages = 0;
    if (lies("intel")) sizes->minSubgroupSize = 8;
  }
  if (auto* core12 = find_in<VkPhysicalDeviceVulkan12Properties>(
          head->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES)) {
    if (lies("nvidia")) core12->driverID = VK_DRIVER_ID_NVIDIA_PROPRIETARY;
    if (lies("radv")) core12->driverID = VK_DRIVER_ID_MESA_RADV;
    if (lies("amd")) core12->driverID = VK_DRIVER_ID_AMD_PROPRIETARY;
  }
  if (auto* dot = find_in<VkPhysicalDeviceShaderIntegerDotProductProperties>(
          head->pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES)) {
    if (lies("amd")) dot->integerDotProduct4x8BitPackedMixedSignednessAccelerated = lies("rdna3");
  }
}

/// The chain's flag for the KHR tier, or null.
VkBool32* khr_flag([[maybe_unused]] const void* chain) {
#ifdef PUMICE_COOPERATIVE_SHADERS
  auto* features = find_in<VkPhysicalDeviceCooperativeMatrixFeaturesKHR>(
      chain, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_COOPERATIVE_MATRIX_FEATURES_KHR);
  if (features != nullptr) return &features->cooperativeMatrix;
#endif
  return nullptr;
}

void get_features2(VkPhysicalDevice device, VkPhysicalDeviceFeatures2* head) {
  NEXT(GetPhysicalDeviceFeatures2)(device, head);
  if (VkBool32* flag = khr_flag(head->pNext); flag != nullptr && lies("no-khr-feature")) *flag = VK_FALSE;
}

// ---- What it compiles

enum Opcode : std::uint32_t {
  op_ext_inst = 12,
  op_type_int = 21,
  op_type_float = 22,
  op_type_vector = 23,
  op_constant = 43,
  op_constant_composite = 44,
  op_function = 54,
  op_copy_object = 83,
  op_bitcast = 124,
  op_bitwise_and = 199,
  op_shuffle_xor = 346,
  op_matrix_mul_add = 4459,
};
constexpr std::uint32_t pack_half_2x16 = 58;

/// A SPIR-V module, with the instructions that are lied about replaced.
class Miscompiled {
 public:
  Miscompiled(const std::uint32_t* code, std::size_t size) : words(code, code + 5) {
    for (const std::uint32_t* at = code + 5; at < code + size; at += *at >> 16) {
      if (!replace(*at & 0xFFFF, at)) words.insert(words.end(), at, at + (*at >> 16));
    }
  }

  std::vector<std::uint32_t> words;
  bool uses_fragments = false;

 private:
  std::uint32_t new_id() { return words[3]++; }

  void emit(Opcode opcode, std::initializer_list<std::uint32_t> operands) {
    words.push_back(static_cast<std::uint32_t>(operands.size() + 1) << 16 | opcode);
    words.insert(words.end(), operands);
  }

  /// `at[1]` and `at[2]` are a result's type and id.
  bool replace(std::uint32_t opcode, const std::uint32_t* at) {
    if (opcode == op_type_int && at[2] == 32 && at[3] == 0) uint_ = at[1];
    if (opcode == op_type_vector && at[2] == uint_ && at[3] == 2) uvec2_ = at[1];
    if (opcode == op_type_vector && at[2] == float_ && at[3] == 2) vec2_ = at[1];
    if (opcode == op_type_float && at[2] == 32) float_ = at[1];
    if (opcode == op_function && mask_ == 0) {
      const std::uint32_t bits = new_id();
      mask_ = new_id();
      emit(op_constant, {uint_, bits, 0xFFFFE000});  // The bits that f16 keeps.
      emit(op_constant_composite, {uvec2_, mask_, bits, bits});
    }
    uses_fragments |= opcode == op_matrix_mul_add;

    if (opcode == op_ext_inst && at[4] == pack_half_2x16 && lies("truncates")) {
      const std::uint32_t bits = new_id(), kept = new_id(), truncated = new_id();
      emit(op_bitcast, {uvec2_, bits, at[5]});
      emit(op_bitwise_and, {uvec2_, kept, bits, mask_});
      emit(op_bitcast, {vec2_, truncated, kept});
      emit(op_ext_inst, {at[1], at[2], at[3], at[4], truncated});
    } else if (opcode == op_shuffle_xor && lies("shuffles")) {
      emit(op_copy_object, {at[1], at[2], at[4]});  // Each thread gets its own value.
    } else if (opcode == op_matrix_mul_add && lies("fragments")) {
      emit(op_copy_object, {at[1], at[2], at[5]});  // The product is not added.
    } else {
      return false;
    }
    return true;
  }

  std::uint32_t uint_ = 0, float_ = 0, uvec2_ = 0, vec2_ = 0, mask_ = 0;
};

VkResult create_shader(VkDevice device, const VkShaderModuleCreateInfo* info, const VkAllocationCallbacks* callbacks,
                       VkShaderModule* module) {
  const Miscompiled code(info->pCode, info->codeSize / 4);
  if (lies("no-shaders") || (code.uses_fragments && lies("no-khr-shaders"))) return VK_ERROR_UNKNOWN;
  const VkShaderModuleCreateInfo changed{info->sType, info->pNext, 0, 4 * code.words.size(), code.words.data()};
  return NEXT_OF(device, CreateShaderModule)(device, &changed, callbacks, module);
}

// ---- What it runs

void copy_buffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to, std::uint32_t count,
                 const VkBufferCopy* regions) {
  if (!lies("no-copies")) NEXT_OF(latest_device, CmdCopyBuffer)(commands, from, to, count, regions);
}

// ---- The loader's chain

VkResult create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* callbacks,
                         VkInstance* instance) {
  next_instance_address =
      take_link<VkLayerInstanceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO)
          .pfnNextGetInstanceProcAddr;
  latest_instance = VK_NULL_HANDLE;
  const VkResult result = NEXT(CreateInstance)(info, callbacks, instance);
  latest_instance = *instance;
  return result;
}

VkResult create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                       const VkAllocationCallbacks* callbacks, VkDevice* device) {
  if (khr_flag(info->pNext) != nullptr && (lies("no-khr-feature") || lies("no-khr-device")))
    return VK_ERROR_FEATURE_NOT_PRESENT;
  next_device_address = take_link<VkLayerDeviceCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO)
                            .pfnNextGetDeviceProcAddr;
  const VkResult result = NEXT(CreateDevice)(physical, info, callbacks, device);
  if (result == VK_SUCCESS) latest_device = *device;
  return result;
}

template <class Function>
PFN_vkVoidFunction untyped(Function* function) {
  return reinterpret_cast<PFN_vkVoidFunction>(function);
}

}  // namespace

extern "C" PUMICE_API PFN_vkVoidFunction liar_device_address(VkDevice device, const char* name) {
  const std::string_view wanted = name;
  if (wanted == "vkGetDeviceProcAddr") return untyped(liar_device_address);
  if (wanted == "vkCreateShaderModule") return untyped(create_shader);
  if (wanted == "vkCmdCopyBuffer" && lies("watches-copies")) return untyped(copy_buffer);
  return next_device_address(device, name);
}

extern "C" PUMICE_API PFN_vkVoidFunction liar_instance_address(VkInstance instance, const char* name) {
  const std::string_view wanted = name;
  if (wanted == "vkGetInstanceProcAddr") return untyped(liar_instance_address);
  if (wanted == "vkCreateInstance") return untyped(create_instance);
  if (wanted == "vkCreateDevice") return untyped(create_device);
  if (wanted == "vkGetPhysicalDeviceProperties") return untyped(get_properties);
  if (wanted == "vkGetPhysicalDeviceProperties2") return untyped(get_properties2);
  if (wanted == "vkGetPhysicalDeviceFeatures2") return untyped(get_features2);
  return next_instance_address != nullptr ? next_instance_address(instance, name) : nullptr;
}
