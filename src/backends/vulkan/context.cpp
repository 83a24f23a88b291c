#include "backends/vulkan/context.h"

#include <algorithm>

#include "core/check.h"

namespace pumice::vulkan {
namespace {

bool can_compute(const VkQueueFamilyProperties& family) { return (family.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0; }

}  // namespace

Context::Context(std::shared_ptr<Instance> instance, Adapter adapter, VkDevice device, VkQueue queue,
                 std::uint32_t family)
    : instance(std::move(instance)),
      vk(this->instance->api()),
      adapter(std::move(adapter)),
      device(device),
      queue(queue),
      family(family) {
  const std::vector<VkQueueFamilyProperties>& families = this->adapter.queue_families;
  PUMICE_CHECK(family < families.size() && can_compute(families[family]),
               "Vulkan: queue family {} of {} cannot run compute shaders", family, this->adapter.info.description);
}

Context::Context(std::shared_ptr<Instance> instance, Adapter adapter)
    : Context(std::move(instance), adapter, VK_NULL_HANDLE, VK_NULL_HANDLE,
              std::ranges::find_if(adapter.queue_families, can_compute) - adapter.queue_families.begin()) {
  FeatureChain features(adapter);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue_info{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = family,
                                           .queueCount = 1,
                                           .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                .pNext = features.head(),
                                .queueCreateInfoCount = 1,
                                .pQueueCreateInfos = &queue_info,
                                .enabledExtensionCount = static_cast<std::uint32_t>(features.extensions().size()),
                                .ppEnabledExtensionNames = features.extensions().data()};
  vulkan::check(vk.CreateDevice(adapter.handle, &info, nullptr, &device), "opening " + adapter.info.description);
  owns_device = true;
  vk.GetDeviceQueue(device, family, 0, &queue);
}

Context::~Context() {
  if (owns_device) vk.DestroyDevice(device, nullptr);
}

void Context::check(VkResult result, const char* doing) const {
  instance->throw_findings();
  if (result != VK_SUCCESS) vulkan::check(result, doing);
}

}  // namespace pumice::vulkan
