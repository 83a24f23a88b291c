#include "backends/vulkan/block.h"

#include <optional>

#include "core/check.h"

namespace pumice::vulkan {
namespace {

constexpr VkMemoryPropertyFlags coherent = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

/// Drivers list types from the most suitable, so the first that has the flags is the one to take.
std::uint32_t memory_type(const Context& context, std::uint32_t allowed, Block::Place place) {
  using Choices = std::array<VkMemoryPropertyFlags, 2>;
  const Choices choices = place == Block::Place::device
                              ? Choices{VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0}
                              : Choices{coherent | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, coherent};
  const VkPhysicalDeviceMemoryProperties& memory = context.adapter.memory;
  for (const VkMemoryPropertyFlags wanted : choices) {
    for (std::uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
      if (((allowed >> i) & 1) != 0 && (memory.memoryTypes[i].propertyFlags & wanted) == wanted) return i;
    }
  }
  fail(ErrorKind::device, "Vulkan: {} has no suitable type of memory", context.adapter.info.description);
}

/// On an integrated GPU, a type that the host can write in the heap of type `usual`. Another heap may be a small
/// window.
std::optional<std::uint32_t> unified_type(const Adapter& adapter, std::uint32_t allowed, std::uint32_t usual) {
  if (adapter.properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU) return std::nullopt;
  const VkPhysicalDeviceMemoryProperties& memory = adapter.memory;
  for (std::uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
    const VkMemoryType& type = memory.memoryTypes[i];
    if (((allowed >> i) & 1) != 0 && (type.propertyFlags & coherent) == coherent &&
        type.heapIndex == memory.memoryTypes[usual].heapIndex)
      return i;
  }
  return std::nullopt;
}

}  // namespace

VkDeviceAddress address_of(const Context& context, VkBuffer buffer) {
  const VkBufferDeviceAddressInfo info{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer};
  return context.vk.GetBufferDeviceAddress(context.device, &info);
}

Block::Block(const Context& context, VkDeviceSize bytes, Place place)
    : bytes_(bytes), memory_(context.device, context.vk.FreeMemory), buffer_(context.device, context.vk.DestroyBuffer) {
  const Api& vk = context.vk;
  const std::string doing = fmt::format("allocating {} bytes", bytes);
  const bool has_address = place != Place::host;
  VkBufferCreateInfo buffer{.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                            .size = bytes,
                            .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  if (has_address) buffer.usage |= VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
  context.check(vk.CreateBuffer(context.device, &buffer, nullptr, buffer_.out()), doing.c_str());

  VkMemoryRequirements needs{};
  vk.GetBufferMemoryRequirements(context.device, buffer_, &needs);
  const std::uint32_t usual = memory_type(context, needs.memoryTypeBits, place);
  const auto unified =
      place == Place::device ? unified_type(context.adapter, needs.memoryTypeBits, usual) : std::nullopt;
  const VkMemoryAllocateFlagsInfo addressed{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                            .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo allocation{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, has_address ? &addressed : nullptr,
                                        needs.size, unified.value_or(usual)};
  const VkPhysicalDeviceMemoryProperties& memory = context.adapter.memory;
  // Asking for more than the whole heap is not an error that drivers must catch.
  if (needs.size > memory.memoryHeaps[memory.memoryTypes[allocation.memoryTypeIndex].heapIndex].size) {
    check(VK_ERROR_OUT_OF_DEVICE_MEMORY, doing);
  }
  context.check(vk.AllocateMemory(context.device, &allocation, nullptr, memory_.out()), doing.c_str());
  context.check(vk.BindBufferMemory(context.device, buffer_, memory_, 0), doing.c_str());

  if (has_address) address_ = address_of(context, buffer_);
  if (place != Place::device || unified) {
    void* pointer = nullptr;
    context.check(vk.MapMemory(context.device, memory_, 0, VK_WHOLE_SIZE, 0, &pointer), doing.c_str());
    mapped_ = static_cast<std::byte*>(pointer);
  }
}

}  // namespace pumice::vulkan
