#include "backends/vulkan/relay.h"

#include <algorithm>

namespace pumice::vulkan {
namespace {

/// Each has a cache line to itself, so that those who poll one count do not hold up those who raise another.
struct RelayCounter {
  std::uint32_t count = 0, unused = 0;
  VkDeviceAddress alarm = 0;
  std::array<std::uint32_t, 28> rest_of_line{};
};
static_assert(sizeof(RelayCounter) == 128);

}  // namespace

RelayCounters::RelayCounters(const std::vector<Dispatch>& dispatches, Heap& heap, const Queue& queue) {
  if (std::ranges::count(dispatches, Wait::relay, &Dispatch::wait) == 0) return;
  // A dispatch is given the address of the counter before its own, so the first is spare.
  const std::vector<RelayCounter> counters(dispatches.size() + 1, {.alarm = queue.alarm_address()});
  counters_ = heap.allocate(counters.size() * sizeof(RelayCounter));
  counters_->write(0, counters.data(), counters_->size());
}

VkDeviceAddress RelayCounters::address_for(std::size_t dispatch, bool waits) const {
  return counters_->at(dispatch * sizeof(RelayCounter)).address + (waits ? 1 : 0);
}

}  // namespace pumice::vulkan
