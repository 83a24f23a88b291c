#include <pumice/vulkan.h>

#include "expect.h"

namespace released {

namespace vk = pm::vulkan;

/// Only compiled and linked: tests/vulkan runs these calls on an application's device.
pm::DeviceTensor use_own_device(const vk::HostDevice& host, VkDeviceCreateInfo& info, VkBuffer buffer,
                                VkSemaphore timeline) {
  vk::Requirements needs(host.physical);
  const vk::Requirements portable(host.physical, pm::Tier::portable);
  const std::vector<std::string>&extensions = needs.extensions(), &features = portable.features();
  if (!extensions.empty() || !features.empty()) needs.add_to(info);
  const pm::Device device = needs.tier() == pm::Tier::nv ? vk::adopt(host) : vk::adopt(host, {.tier = needs.tier()});
  vk::wait_for(device, timeline, 1);
  vk::wrap(device, {pm::DType::f32, {4}}, buffer).read();
  vk::signal(device, timeline, 2);
  return vk::wrap(device, {pm::DType::f32, {4}}, buffer, 16);
}

namespace {

static_assert(vk::api_version_for() == VK_API_VERSION_1_3 && vk::api_version_for(pm::Tier::khr) == VK_API_VERSION_1_2);
// A further bit would be one that a released program's buffers lack.
static_assert(vk::buffer_usage == (VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                   VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT));

CHECK(vulkan_structs) {
  const VkDeviceCreateInfo info{};
  std::mutex mutex;
  const vk::PhysicalDevice physical{
      .get_instance_proc_addr = nullptr, .instance = VkInstance{}, .api_version = 7, .handle = VkPhysicalDevice{}};
  for (const vk::HostDevice& host : {vk::HostDevice{{PFN_vkGetInstanceProcAddr{}, VkInstance{}, 7, VkPhysicalDevice{}},
                                                    VkDevice{},
                                                    &info,
                                                    3,
                                                    VkQueue{},
                                                    &mutex},
                                     vk::HostDevice{.physical = physical,
                                     .handle = VkDevice{},
                                     .create_info = &info,
                                     .queue_family = 3,
                                     .queue = VkQueue{},
                                     .queue_mutex = &mutex}}) {
    EXPECT(host.physical.api_version == 7 && host.create_info == &info && host.queue_family == 3 &&
           host.queue_mutex == &mutex);
  }
}

}  // namespace
}  // namespace released
