#pragma once

#include <map>
#include <vector>

#include "backends/vulkan/dispatch.h"
#include "core/range_set.h"

namespace pumice::vulkan {

/// Bytes of one allocation: an arena block, a binding or the scratch memory.
struct Access {
  std::int64_t allocation;
  std::size_t begin, end;
  bool written;
  bool operator==(const Access&) const = default;
};

/// Finds the cheapest wait that keeps each dispatch from meeting those before it in memory.
class Ordering {
 public:
  /// Of the `accesses`, a relay's dispatch would read `early` before its turn, and could poll `polled`.
  Wait add(const std::vector<Access>& accesses, bool can_relay, const std::vector<Access>& early,
           const std::vector<Access>& polled);

 private:
  struct Use {
    RangeSet touched, written;
  };

  bool conflicts(const Access& access) const;
  Wait cheapest_wait(const std::vector<Access>& accesses, bool can_relay, const std::vector<Access>& early,
                     const std::vector<Access>& polled) const;

  std::map<std::int64_t, Use> since_barrier_;  ///< By allocation.
  /// Whether the dispatches since the barrier form one relay, so that its last counter stands for them all.
  bool is_relay_ = false;
};

}  // namespace pumice::vulkan
