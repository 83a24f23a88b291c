#pragma once

#include <span>

#include "backends/vulkan/block.h"
#include "backends/vulkan/commands.h"

namespace pumice::vulkan {

/// The device's one stream of work, in order. Transfers gather in a command buffer that goes out with the next
/// submission, so a small write costs no round trip. Any thread may call it.
class Queue {
 public:
  explicit Queue(const Context& context);
  ~Queue();

  void fill_zeros(const Range& range, std::size_t bytes);
  void write(const Range& range, const void* source, std::size_t bytes);
  void read(const Range& range, void* destination, std::size_t bytes);
  void copy(const Range& to, const Range& from, std::size_t bytes);

  /// Returns a ticket for `wait`.
  std::uint64_t submit(std::span<const VkCommandBuffer> commands);
  void wait(std::uint64_t ticket) const;
  /// Waits for everything so far. It cannot fail: a lost device has nothing left to wait for.
  void drain() noexcept;

  /// Later work waits until an application's timeline semaphore has reached `value`.
  void wait_for(VkSemaphore semaphore, std::uint64_t value);
  /// The semaphore reaches `value` once the work so far is done.
  void signal(VkSemaphore semaphore, std::uint64_t value);

 private:
  struct Point {
    VkSemaphore semaphore;
    std::uint64_t value;
  };

  // These need `mutex_`.
  VkCommandBuffer next_transfer();
  std::size_t reserve_staging(std::size_t bytes);
  std::uint64_t send(std::span<const VkCommandBuffer> commands, const Point* wait = nullptr, const Point* signal = nullptr);
  void finish();

  const Context& context_;
  std::mutex mutex_;
  Owned<VkSemaphore> timeline_;
  std::uint64_t last_ticket_ = 0;
  std::uint64_t last_transfer_ticket_ = 0;
  Block staging_;
  std::size_t staging_used_ = 0;
  CommandPool pool_;
  VkCommandBuffer transfers_ = VK_NULL_HANDLE;
  std::vector<VkCommandBuffer> batch_;
  bool lost_ = false;
};

}  // namespace pumice::vulkan
