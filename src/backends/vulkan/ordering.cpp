#include "backends/vulkan/ordering.h"

#include <algorithm>

namespace pumice::vulkan {

bool Ordering::conflicts(const std::vector<Access>& accesses) const {
  return std::ranges::any_of(accesses, [&](const Access& a) {
    return std::ranges::any_of(since_barrier_, [&](const Access& b) {
      return (a.written || b.written) && a.allocation == b.allocation && a.begin < b.end && b.begin < a.end;
    });
  });
}

Wait Ordering::add(const std::vector<Access>& accesses, bool can_relay, const std::vector<Access>& early) {
  Wait wait = Wait::none;
  if (conflicts(accesses)) wait = can_relay && is_relay_ && !conflicts(early) ? Wait::relay : Wait::barrier;
  if (wait == Wait::barrier) since_barrier_.clear();
  is_relay_ = can_relay && (wait == Wait::relay || since_barrier_.empty());
  since_barrier_.insert(since_barrier_.end(), accesses.begin(), accesses.end());
  return wait;
}

}  // namespace pumice::vulkan
