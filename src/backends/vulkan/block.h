#pragma once

#include "backends/vulkan/context.h"

namespace pumice::vulkan {

/// Part of a VkBuffer.
struct Range {
  VkBuffer buffer = VK_NULL_HANDLE;
  VkDeviceSize offset = 0;
  VkDeviceAddress address = 0;  ///< Of the byte at `offset`.
  std::byte* mapped = nullptr;  ///< The same byte, if the host can reach it.
};

/// One allocation, with one buffer over all of it.
class Block {
 public:
  enum class Place {
    device,            ///< Mapped too, where the device's memory is the host's.
    host,              ///< Mapped and coherent, which every device offers, so nothing is ever flushed.
    host_for_shaders,  ///< As `host`, with a device address.
  };
  Block(const Context& context, VkDeviceSize bytes, Place place);

  VkDeviceSize bytes() const { return bytes_; }
  Range at(VkDeviceSize offset) const {
    return {buffer_, offset, address_ + offset, mapped_ != nullptr ? mapped_ + offset : nullptr};
  }
  std::byte* mapped() const { return mapped_; }

 private:
  VkDeviceSize bytes_;
  Owned<VkDeviceMemory> memory_;
  Owned<VkBuffer> buffer_;
  VkDeviceAddress address_ = 0;
  std::byte* mapped_ = nullptr;
};

VkDeviceAddress address_of(const Context& context, VkBuffer buffer);

}  // namespace pumice::vulkan
