#pragma once

#include <array>

#include "ir/ir.h"
#include "plan/builder.h"
#include "plan/layout.h"

namespace pumice::plan {

/// What lowering one node may use.
class Lowering : public Builder {
 public:
  Lowering(const Graph& graph, Plan& plan, const Target& target);

  /// Where a value lies. Absent for a value with no elements.
  View& operator[](const Value& value) { return views_[value.id()]; }
  /// Contiguous, and in the value's own dtype even if it is a weight stored in a narrower one.
  View dense(const Value& value) { return contiguous((*this)[value], value.dtype()); }
  /// A contiguous view of operand `index` that the node may overwrite: a copy, unless nothing reads it afterwards.
  View writable(const Node& node, int index);
  /// A new tensor for the node's first result, with its axes in memory in `order`.
  View result(const Node& node, const Shape& order = {});
  /// As [rows, last axis], with adjacent columns.
  View rows(const View& view);

 private:
  std::vector<View> views_;
  /// For each value, the first result id of the last node that reads it, directly or through views.
  std::vector<int> last_reader_;
  std::vector<bool> is_updated_state_;
};

inline float real_attribute(const Node& node, const char* name) {
  return static_cast<float>(node.attributes().real(name));
}

/// The first two entries of a list.
inline std::array<std::int64_t, 2> pair_attribute(const Node& node, const char* name) {
  return {node.attributes().integers(name)[0], node.attributes().integers(name)[1]};
}

}  // namespace pumice::plan
