#include "backends/vulkan/relay.h"

#include <algorithm>

namespace pumice::vulkan {

RelayCounters::RelayCounters(const std::vector<Dispatch>& dispatches, Heap& heap, const Queue& queue) {
  static_assert(sizeof(Counter) == 128);
  if (std::ranges::none_of(dispatches, is_relayed, &Dispatch::wait)) return;
  // A dispatch is given the address of the counter before its own, so the first is spare.
  counters_.emplace_back();
  for (const Dispatch& dispatch : dispatches) {
    if (dispatch.wait != Wait::operands) counters_.push_back({.alarm = queue.alarm_address()});
    counters_.back().workgroups += dispatch.groups_x;
    counter_of_.push_back(counters_.size() - 1);
  }
  buffer_ = heap.allocate(counters_.size() * sizeof(Counter));
  reset();
}

VkDeviceAddress RelayCounters::address_for(std::size_t dispatch, bool waits) const {
  return buffer_->at((counter_of_[dispatch] - 1) * sizeof(Counter)).address + (waits ? 1 : 0);
}

void RelayCounters::reset() {
  if (in_use()) buffer_->write(0, counters_.data(), buffer_->size());
}

}  // namespace pumice::vulkan
