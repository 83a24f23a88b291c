#pragma once

// Vulkan's entry points, found at run time so that a machine without Vulkan still starts.

#ifndef VK_NO_PROTOTYPES
#define VK_NO_PROTOTYPES
#endif
#include <vulkan/vulkan_core.h>

#include <string>
#include <string_view>
#include <vector>

namespace pumice::vulkan {

// clang-format off
#define PUMICE_VULKAN_FUNCTIONS(X)                                                                                     \
  X(AllocateCommandBuffers) X(AllocateMemory) X(BeginCommandBuffer) X(BindBufferMemory) X(CmdBindPipeline)             \
  X(CmdCopyBuffer) X(CmdDispatch) X(CmdFillBuffer) X(CmdPipelineBarrier) X(CmdPushConstants) X(CmdResetQueryPool)      \
  X(CmdWriteTimestamp) X(CreateBuffer) X(CreateCommandPool) X(CreateComputePipelines) X(CreateDevice)                  \
  X(CreatePipelineCache) X(CreatePipelineLayout) X(CreateQueryPool) X(CreateSemaphore) X(CreateShaderModule)           \
  X(DestroyBuffer) X(DestroyCommandPool) X(DestroyDevice) X(DestroyInstance) X(DestroyPipeline)                        \
  X(DestroyPipelineCache) X(DestroyPipelineLayout) X(DestroyQueryPool) X(DestroySemaphore) X(DestroyShaderModule)      \
  X(EndCommandBuffer) X(EnumerateDeviceExtensionProperties) X(EnumeratePhysicalDevices) X(FreeMemory)                  \
  X(GetBufferDeviceAddress) X(GetBufferMemoryRequirements) X(GetDeviceQueue) X(GetPhysicalDeviceFeatures2)             \
  X(GetPhysicalDeviceMemoryProperties) X(GetPhysicalDeviceProperties) X(GetPhysicalDeviceProperties2)                  \
  X(GetPhysicalDeviceQueueFamilyProperties) X(GetPipelineCacheData) X(GetQueryPoolResults)                             \
  X(MapMemory) X(QueueSubmit) X(ResetCommandPool) X(WaitSemaphores)
// clang-format on

struct Api {
  /// Throws if the instance lacks a function of Vulkan 1.2.
  Api(PFN_vkGetInstanceProcAddr get_address, VkInstance instance);

  /// Null if the instance does not have it.
  template <class Function>
  Function find(const char* name) const {
    return reinterpret_cast<Function>(get_address(instance, name));
  }

  PFN_vkGetInstanceProcAddr get_address;
  VkInstance instance;
#define PUMICE_DECLARE(name) PFN_vk##name name = nullptr;
  PUMICE_VULKAN_FUNCTIONS(PUMICE_DECLARE)
#undef PUMICE_DECLARE
};

/// Opens the system's loader, and throws if there is none.
PFN_vkGetInstanceProcAddr open_loader();

/// Call it while an instance is alive. NVIDIA's driver uses up thread-local storage each time it is loaded, and after
/// about 30 instances it no longer can be.
void keep_driver_loaded();

/// Throws an error that says what failed and why.
void check(VkResult result, std::string_view doing);

/// Runs one of Vulkan's count-then-fill queries.
template <class Item, class Query>
std::vector<Item> enumerate(Query query, Item blank = {}) {
  std::uint32_t count = 0;
  query(&count, static_cast<Item*>(nullptr));
  std::vector<Item> items(count, blank);
  query(&count, items.data());
  items.resize(count);
  return items;
}

/// Owns one object of a device.
template <class Handle>
class Owned {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);
  Owned(VkDevice device, Destroy destroy) : device_(device), destroy_(destroy) {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (handle_ != VK_NULL_HANDLE) destroy_(device_, handle_, nullptr);
  }

  /// For the call that creates it.
  Handle* out() { return &handle_; }
  operator Handle() const { return handle_; }

 private:
  VkDevice device_;
  Destroy destroy_;
  Handle handle_ = VK_NULL_HANDLE;
};

}  // namespace pumice::vulkan
