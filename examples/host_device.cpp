// An application with its own Vulkan device lets Pumice compute y = 2x + 1 in its own buffer.

#include <vulkan/vulkan.h>

#include <iostream>
#include <numeric>

#include <pumice/pumice.h>
#include <pumice/vulkan.h>

namespace pm = pumice;

namespace {

void check(VkResult result) {
  if (result < 0) throw std::runtime_error("Vulkan error " + std::to_string(result));
}

/// What the application has anyway: a mapped buffer and a timeline semaphore.
struct Resources {
  Resources(VkPhysicalDevice physical, VkDevice device) : device(device) {
    const VkBufferCreateInfo info{
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = 32, .usage = pm::vulkan::buffer_usage};
    check(vkCreateBuffer(device, &info, nullptr, &buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, buffer, &needs);
    VkPhysicalDeviceMemoryProperties offered;
    vkGetPhysicalDeviceMemoryProperties(physical, &offered);
    std::uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) ||
           !(offered.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)) {
      ++type;
    }
    const VkMemoryAllocateFlagsInfo addressed{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                              .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryAllocateInfo allocation{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &addressed, needs.size, type};
    check(vkAllocateMemory(device, &allocation, nullptr, &memory));
    check(vkBindBufferMemory(device, buffer, memory, 0));
    check(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &mapped));

    const VkSemaphoreTypeCreateInfo kind{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                         VK_SEMAPHORE_TYPE_TIMELINE};
    const VkSemaphoreCreateInfo semaphore{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &kind};
    check(vkCreateSemaphore(device, &semaphore, nullptr, &timeline));
  }

  ~Resources() {
    vkDestroySemaphore(device, timeline, nullptr);
    vkDestroyBuffer(device, buffer, nullptr);
    vkFreeMemory(device, memory, nullptr);
  }

  VkDevice device;
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceMemory memory = VK_NULL_HANDLE;
  void* mapped = nullptr;
  VkSemaphore timeline = VK_NULL_HANDLE;
};

void compute(const pm::vulkan::HostDevice& host) {
  const Resources ours(host.physical.handle, host.handle);
  const pm::Device device = pm::vulkan::adopt(host);

  pm::Graph graph;
  graph.output("y", graph.input("x", pm::DType::f32, {4}) * 2.0 + 1.0);
  pm::Session session(pm::compile(graph, device));
  session.bind("x", pm::vulkan::wrap(device, {pm::DType::f32, {4}}, ours.buffer, 0));
  session.bind("y", pm::vulkan::wrap(device, {pm::DType::f32, {4}}, ours.buffer, 16));

  pm::vulkan::wait_for(device, ours.timeline, 1);
  session.submit();
  pm::vulkan::signal(device, ours.timeline, 2);

  // Here the host makes x and takes y. A render pass would name the same semaphore in its submission.
  auto* values = static_cast<float*>(ours.mapped);
  std::iota(values, values + 4, 1.0F);
  const VkSemaphoreSignalInfo ready{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr, ours.timeline, 1};
  check(vkSignalSemaphore(host.handle, &ready));
  const std::uint64_t done = 2;
  const VkSemaphoreWaitInfo wait{VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &ours.timeline, &done};
  check(vkWaitSemaphores(host.handle, &wait, UINT64_MAX));

  for (int i = 4; i < 8; ++i) std::cout << values[i] << ' ';  // 3 5 7 9
  std::cout << "on " << device.info().description << '\n';
}

}  // namespace

int main() try {
  pm::vulkan::PhysicalDevice physical{.get_instance_proc_addr = vkGetInstanceProcAddr,
                                      .api_version = pm::vulkan::api_version_for()};
  const VkApplicationInfo about{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = physical.api_version};
  const VkInstanceCreateInfo instance{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &about};
  check(vkCreateInstance(&instance, nullptr, &physical.instance));
  std::uint32_t count = 1;
  check(vkEnumeratePhysicalDevices(physical.instance, &count, &physical.handle));

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = 0,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
  pm::vulkan::Requirements wanted(physical);
  wanted.add_to(info);

  pm::vulkan::HostDevice host{.physical = physical, .create_info = &info, .queue_family = queue.queueFamilyIndex};
  check(vkCreateDevice(physical.handle, &info, nullptr, &host.handle));
  vkGetDeviceQueue(host.handle, host.queue_family, 0, &host.queue);
  compute(host);
  vkDestroyDevice(host.handle, nullptr);
  vkDestroyInstance(physical.instance, nullptr);
} catch (const std::exception& error) {
  std::cerr << "host_device: " << error.what() << '\n';
  return 1;
}
