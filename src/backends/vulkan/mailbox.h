#pragma once

#include "backends/vulkan/heap.h"

namespace pumice::vulkan {

/// Host memory that the device copies into. See `Backend::allocate_mailbox`.
class Mailbox final : public Buffer {
 public:
  Mailbox(const Context& context, Queue& queue, std::size_t bytes);
  ~Mailbox() override { queue_.drain(); }

  std::size_t size() const override { return bytes_; }
  void write(std::size_t offset, const void* source, std::size_t bytes) override;
  void read(std::size_t offset, void* destination, std::size_t bytes) const override;
  void copy(std::size_t offset, const Buffer& source, std::size_t source_offset, std::size_t bytes) override;

 private:
  void await_copies() const;

  Queue& queue_;
  std::size_t bytes_;
  Block block_;
  /// Of the last copy. One whose submission failed has none, and goes out with the next.
  std::optional<std::uint64_t> ticket_ = 0;
};

}  // namespace pumice::vulkan
