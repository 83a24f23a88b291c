#include "backends/vulkan/ordering.h"

#include <algorithm>

namespace pumice::vulkan {

bool Ordering::conflicts(const std::vector<Access>& accesses) const {
  return std::ranges::any_of(accesses, [&](const Access& access) {
    const auto use = since_barrier_.find(access.allocation);
    if (use == since_barrier_.end()) return false;
    const RangeSet& hazards = access.written ? use->second.touched : use->second.written;
    return hazards.overlap_end(access.begin, access.end).has_value();
  });
}

Wait Ordering::add(const std::vector<Access>& accesses, bool can_relay, const std::vector<Access>& early) {
  Wait wait = Wait::none;
  if (conflicts(accesses)) wait = can_relay && is_relay_ && !conflicts(early) ? Wait::relay : Wait::barrier;
  if (wait == Wait::barrier) since_barrier_.clear();
  is_relay_ = can_relay && (wait == Wait::relay || since_barrier_.empty());
  for (const Access& access : accesses) {
    Use& use = since_barrier_[access.allocation];
    use.touched.insert(access.begin, access.end);
    if (access.written) use.written.insert(access.begin, access.end);
  }
  return wait;
}

}  // namespace pumice::vulkan
