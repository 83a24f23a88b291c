#pragma once

#include "backends/vulkan/dispatch.h"
#include "backends/vulkan/heap.h"

namespace pumice::vulkan {

/// The counters through which one runner's dispatches wait for each other. See shaders/lib/relay.glsl.
/// A dispatch that polls its operands shares the counter of the one before it.
class RelayCounters {
 public:
  /// Holds no memory if none of `dispatches` is in a relay.
  RelayCounters(const std::vector<Dispatch>& dispatches, Heap& heap, const Queue& queue);

  bool in_use() const { return buffer_ != nullptr; }
  /// The last of a dispatch's push constants.
  VkDeviceAddress address_for(std::size_t dispatch, bool waits) const;
  /// For after a run that was only partly submitted.
  void reset();

 private:
  /// Each has a cache line to itself, so that those who poll one count do not hold up those who raise another.
  struct Counter {
    std::uint32_t count = 0, workgroups = 0;
    VkDeviceAddress alarm = 0;
    std::array<std::uint32_t, 28> rest_of_line{};
  };

  std::vector<Counter> counters_;
  std::vector<std::size_t> counter_of_;  ///< By dispatch.
  std::shared_ptr<DeviceBuffer> buffer_;
};

}  // namespace pumice::vulkan
