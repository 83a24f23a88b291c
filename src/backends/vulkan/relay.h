#pragma once

#include "backends/vulkan/dispatch.h"
#include "backends/vulkan/heap.h"

namespace pumice::vulkan {

/// The counters through which one runner's dispatches wait for each other. See shaders/lib/relay.glsl.
class RelayCounters {
 public:
  /// Holds no memory if none of `dispatches` is in a relay.
  RelayCounters(const std::vector<Dispatch>& dispatches, Heap& heap, const Queue& queue);

  bool in_use() const { return counters_ != nullptr; }
  /// The last of a dispatch's push constants.
  VkDeviceAddress address_for(std::size_t dispatch, bool waits) const;

 private:
  std::shared_ptr<DeviceBuffer> counters_;
};

}  // namespace pumice::vulkan
