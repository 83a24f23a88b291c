#pragma once

#include <map>

#include <pumice/graph.h>

namespace pumice::train {

/// The gradient of one value, as its readers add to it.
class GradientSum {
 public:
  void add(const Value& gradient);
  /// Adds the gradient of a slice that takes adjacent entries of one axis, and returns false for any other node.
  /// Padding each to the whole would cost n times the whole for n slices, so these are joined instead.
  bool add_if_part(const Node& reader, const Value& gradient);
  /// Empty if nothing was added.
  Value total(const TensorType& type);

 private:
  Value whole_;
  std::map<int, std::multimap<std::int64_t, Value>> parts_;  ///< By axis, then by start.
};

}  // namespace pumice::train
