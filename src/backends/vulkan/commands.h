#pragma once

#include "backends/vulkan/context.h"

namespace pumice::vulkan {

/// A pool of command buffers, for one thread at a time.
class CommandPool {
 public:
  explicit CommandPool(const Context& context);

  /// Starts a command buffer that begins by waiting for all earlier work on the queue.
  VkCommandBuffer begin(VkCommandBufferUsageFlags usage);
  void end(VkCommandBuffer commands) const;
  /// Makes every command buffer available again. None may be pending.
  void reset();
  /// Makes room for the handles of so many.
  void reserve(std::size_t count) { buffers_.reserve(count); }
  std::size_t in_use() const { return used_; }

 private:
  const Context& context_;
  Owned<VkCommandPool> pool_;
  std::vector<VkCommandBuffer> buffers_;
  std::size_t used_ = 0;
};

/// Orders dispatches and transfers after all earlier dispatches and transfers.
void full_barrier(const Api& vk, VkCommandBuffer commands);
/// Lets the host read what earlier dispatches and transfers wrote.
void barrier_to_host(const Api& vk, VkCommandBuffer commands);
/// Lets dispatches and transfers read what the host wrote after they were submitted.
void barrier_from_host(const Api& vk, VkCommandBuffer commands);
/// Orders dispatches after earlier dispatches.
void compute_barrier(const Api& vk, VkCommandBuffer commands);

}  // namespace pumice::vulkan
