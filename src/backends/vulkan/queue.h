#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "backends/vulkan/block.h"
#include "backends/vulkan/commands.h"
#include "backends/vulkan/overflow_flags.h"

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
  /// Sends the copy at once, and returns its ticket.
  std::uint64_t copy_to_host(const Range& to, const Range& from, std::size_t bytes);

  /// `submit` allocates nothing for this many command buffers.
  static constexpr std::size_t longest_batch = 1024;

  /// Returns a ticket for `wait`. If it throws, none of `commands` was submitted.
  std::uint64_t submit(std::span<const VkCommandBuffer> commands);
  void wait(std::uint64_t ticket);
  /// As `wait`, for destructors: a failure is left for the next call to report.
  void wait_quietly(std::uint64_t ticket) noexcept;
  /// Waits for everything so far. It cannot fail: a lost device has nothing left to wait for.
  void drain() noexcept;

  /// Later work waits until an application's timeline semaphore has reached `value`.
  void wait_for(VkSemaphore semaphore, std::uint64_t value);
  /// The semaphore reaches `value` once the work so far is done.
  void signal(VkSemaphore semaphore, std::uint64_t value);

  /// Of the word that a shader sets when it gives up waiting in a relay. Only where the hardware relays.
  VkDeviceAddress alarm_address() const { return alarm_ ? alarm_->at(0).address : 0; }
  OverflowWatch& overflow_watch() { return overflow_watch_; }

 private:
  struct Point {
    VkSemaphore semaphore;
    std::uint64_t value;
  };

  void throw_if_lost() const;
  VkResult wait_on_timeline(std::uint64_t ticket, std::uint64_t nanoseconds) const noexcept;

  // These need `mutex_`.
  /// Whether the host may write `range` itself: it is mapped, and no earlier work could still use it.
  bool is_writable_now(const Range& range) const;
  void send_transfers();
  VkCommandBuffer next_transfer();
  void record_copy(const Range& to, const Range& from, std::size_t bytes);
  /// Uploads as much as the staging ring's current piece holds, and returns how much that was.
  std::size_t stage(const Range& to, const std::byte* source, std::size_t bytes);
  std::uint64_t send(std::span<const VkCommandBuffer> commands, const Point* wait = nullptr,
                     const Point* signal = nullptr);
  void finish();

  const Context& context_;
  std::mutex mutex_;
  Owned<VkSemaphore> timeline_;
  std::uint64_t last_ticket_ = 0;
  std::uint64_t last_transfer_ticket_ = 0;
  Block staging_;
  std::size_t staging_used_ = 0;
  /// Staging memory is a ring, so that the host fills one piece while the device works. These tickets free the pieces.
  std::array<std::uint64_t, 8> piece_tickets_{};
  std::optional<Block> alarm_;
  OverflowWatch overflow_watch_;
  CommandPool pool_;
  VkCommandBuffer transfers_ = VK_NULL_HANDLE;
  /// Between calls, the transfers of a submission that failed. They go out with the next.
  std::vector<VkCommandBuffer> batch_;
  /// Some work never ran or never ended, so no later result could be trusted.
  std::atomic<bool> lost_ = false;
};

}  // namespace pumice::vulkan
