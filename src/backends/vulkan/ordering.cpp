#include "backends/vulkan/ordering.h"

#include <algorithm>

namespace pumice::vulkan {

bool Ordering::conflicts(const Access& access) const {
  const auto use = since_barrier_.find(access.allocation);
  if (use == since_barrier_.end()) return false;
  const RangeSet& hazards = access.written ? use->second.touched : use->second.written;
  return hazards.overlap_end(access.begin, access.end).has_value();
}

Wait Ordering::cheapest_wait(const std::vector<Access>& accesses, bool can_relay, const std::vector<Access>& early,
                             const std::vector<Access>& polled) const {
  const auto is_hazard = [&](const Access& access) { return conflicts(access); };
  if (std::ranges::none_of(accesses, is_hazard)) return Wait::none;
  if (!can_relay || !is_relay_ || std::ranges::any_of(early, is_hazard)) return Wait::barrier;
  // Polling must cover every hazard. And only a relay's own stores never look like the mark that it waits on.
  const auto is_covered = [&](const Access& access) {
    return is_hazard(access) == (std::ranges::find(polled, access) != polled.end());
  };
  return std::ranges::all_of(accesses, is_covered) ? Wait::operands : Wait::counter;
}

Wait Ordering::add(const std::vector<Access>& accesses, bool can_relay, const std::vector<Access>& early,
                   const std::vector<Access>& polled) {
  const Wait wait = cheapest_wait(accesses, can_relay, early, polled);
  if (wait == Wait::barrier) since_barrier_.clear();
  is_relay_ = can_relay && (is_relayed(wait) || since_barrier_.empty());
  for (const Access& access : accesses) {
    Use& use = since_barrier_[access.allocation];
    use.touched.insert(access.begin, access.end);
    if (access.written) use.written.insert(access.begin, access.end);
  }
  return wait;
}

}  // namespace pumice::vulkan
