#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>

namespace pumice {

/// A union of half-open ranges. Those that touch are kept as one.
class RangeSet {
 public:
  void insert(std::size_t begin, std::size_t end) {
    if (begin == end) return;
    auto range = begins_.lower_bound(begin);
    if (range != begins_.end() && range->second <= begin && end <= range->first) return;
    for (; range != begins_.end() && range->second <= end; range = begins_.erase(range)) {
      begin = std::min(begin, range->second);
      end = std::max(end, range->first);
    }
    begins_.emplace_hint(range, end, begin);
  }

  /// The end of the first range that overlaps [begin, end), if any does.
  std::optional<std::size_t> overlap_end(std::size_t begin, std::size_t end) const {
    const auto range = begins_.upper_bound(begin);
    if (begin == end || range == begins_.end() || end <= range->second) return std::nullopt;
    return range->first;
  }

 private:
  std::map<std::size_t, std::size_t> begins_;  ///< By end.
};

}  // namespace pumice
