#pragma once

// Runs Pumice on an application's own Vulkan device and buffers. docs/vulkan.md explains it.

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <pumice/device.h>

namespace pumice::vulkan {

/// The least `VkApplicationInfo::apiVersion` that allows `tier`, or every tier.
constexpr std::uint32_t api_version_for(Tier tier = Tier::automatic) {
  return tier == Tier::portable || tier == Tier::khr ? VK_API_VERSION_1_2 : VK_API_VERSION_1_3;
}

/// One physical device of an application's instance.
struct PhysicalDevice {
  /// Pumice finds every Vulkan function through this one.
  PFN_vkGetInstanceProcAddr get_instance_proc_addr = nullptr;
  VkInstance instance = VK_NULL_HANDLE;
  /// The `VkApplicationInfo::apiVersion` that the instance was created with.
  std::uint32_t api_version = 0;
  VkPhysicalDevice handle = VK_NULL_HANDLE;
};

/// What a VkDevice must be created with for Pumice to run on it.
class PUMICE_API Requirements {
 public:
  /// Throws if the device cannot run Pumice, or lacks the tier. `automatic` takes its fastest.
  explicit Requirements(const PhysicalDevice& physical, Tier tier = Tier::automatic);

  Tier tier() const;
  const std::vector<std::string>& extensions() const;
  /// As Vulkan names them: "timelineSemaphore".
  const std::vector<std::string>& features() const;

  /// Adds them to what `info` already asks for. A feature whose struct is in the chain is switched on in place, so
  /// those structs must not be const. Afterwards `info` points into this object, which must outlive its use.
  void add_to(VkDeviceCreateInfo& info);

 private:
  struct Data;
  std::shared_ptr<Data> data_;
};

/// An application's device. It must outlive everything that Pumice makes on it.
struct HostDevice {
  PhysicalDevice physical;
  VkDevice handle = VK_NULL_HANDLE;
  /// What the device was created with, from which `adopt` learns what is enabled. It is not kept.
  const VkDeviceCreateInfo* create_info = nullptr;
  std::uint32_t queue_family = 0;
  /// A compute queue of that family.
  VkQueue queue = VK_NULL_HANDLE;
  /// Held around each of Pumice's submissions. Needed if another thread may use the queue meanwhile.
  std::mutex* queue_mutex = nullptr;
};

/// Runs on `host`, in the fastest tier whose features are enabled, or in `options.tier`. Throws an error that lists
/// what is not enabled.
PUMICE_API Device adopt(const HostDevice& host, const DeviceOptions& options = {});

/// What a buffer for `wrap` must be created with. Its memory needs VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT.
inline constexpr VkBufferUsageFlags buffer_usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                                   VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                                   VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;

/// A tensor over the application's buffer from `offset`, a multiple of 16. Nothing is copied. Its last copy, a
/// session's included, waits for the device's work as it is destroyed; from then on the buffer may be destroyed too.
PUMICE_API DeviceTensor wrap(const Device& device, TensorType type, VkBuffer buffer, VkDeviceSize offset = 0);

/// Holds back the device's later work until a timeline semaphore reaches `value`. The caller does not wait.
PUMICE_API void wait_for(const Device& device, VkSemaphore timeline, std::uint64_t value);
/// Sets a timeline semaphore to `value` once the device's work so far is done. The caller does not wait.
/// It does not say that the work succeeded: a fault is thrown by a later call, such as `Session::wait`.
PUMICE_API void signal(const Device& device, VkSemaphore timeline, std::uint64_t value);

}  // namespace pumice::vulkan
