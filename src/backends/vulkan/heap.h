#pragma once

#include <pumice/backend.h>

#include <list>
#include <map>

#include "backends/vulkan/queue.h"

namespace pumice::vulkan {

/// A public buffer over a range of device memory.
class DeviceBuffer : public Buffer {
 public:
  DeviceBuffer(Queue& queue, Range range, std::size_t bytes) : queue_(queue), range_(range), bytes_(bytes) {}

  /// Throws if `buffer` is not on the device that `queue` serves.
  static const DeviceBuffer& from(const Buffer& buffer, const Queue& queue);
  Range at(std::size_t offset) const {
    return {range_.buffer, range_.offset + offset, range_.address + offset,
            range_.mapped != nullptr ? range_.mapped + offset : nullptr};
  }

  std::size_t size() const override { return bytes_; }
  void write(std::size_t offset, const void* source, std::size_t bytes) override;
  void read(std::size_t offset, void* destination, std::size_t bytes) const override;
  void copy(std::size_t offset, const Buffer& source, std::size_t source_offset, std::size_t bytes) override;

 protected:
  Queue& queue_;

 private:
  Range range_;
  std::size_t bytes_;
};

/// Carves buffers out of large blocks, since drivers allow few allocations and make them slowly.
class Heap {
 public:
  Heap(const Context& context, Queue& queue) : context_(context), queue_(queue) {}
  ~Heap() { queue_.drain(); }

  /// The contents are undefined.
  std::shared_ptr<DeviceBuffer> allocate(std::size_t bytes);
  std::size_t peak_bytes() const;

 private:
  using Gaps = std::map<std::size_t, std::size_t>;  ///< Free bytes by offset.
  struct Pool {
    Pool(const Context& context, std::size_t bytes) : block(context, bytes, Block::Place::device), gaps{{0, bytes}} {}
    Block block;
    Gaps gaps;
    bool is_unused() const { return !gaps.empty() && gaps.begin()->second == block.bytes(); }
  };
  class Piece;
  /// Needs `mutex_`.
  std::list<Pool>::iterator add_pool(std::size_t footprint);
  void release(std::list<Pool>::iterator pool, Gaps::node_type gap) noexcept;

  const Context& context_;
  Queue& queue_;
  mutable std::mutex mutex_;
  std::list<Pool> pools_;
  std::size_t held_ = 0, peak_ = 0;
};

}  // namespace pumice::vulkan
