#pragma once

#include "ir/ir.h"
#include "plan/builder.h"

namespace pumice::passes {

/// What lowering one node may use.
class Lowering : public plan::Builder {
 public:
  Lowering(const Graph& graph, plan::Plan& plan, const plan::Target& target);

  /// Where a value lies. Absent for a value with no elements.
  plan::View& operator[](const Value& value) { return views_[value.id()]; }
  /// Contiguous, and in the value's own dtype even if it is a weight stored in a narrower one.
  plan::View dense(const Value& value) { return contiguous((*this)[value], value.dtype()); }
  /// A contiguous view of operand `index` that the node may overwrite: a copy, unless nothing reads it afterwards.
  plan::View writable(const Node& node, int index);

 private:
  std::vector<plan::View> views_;
  /// For each value, the first result id of the last node that reads it, directly or through views.
  std::vector<int> last_reader_;
  std::vector<bool> is_updated_state_;
};

/// The memory order of an [N, C, H, W] tensor whose channels are adjacent.
inline Shape channels_last_order() { return {0, 2, 3, 1}; }

/// Each returns the views of the node's results.
std::vector<plan::View> lower_movement(Lowering& lowering, const Node& node);
std::vector<plan::View> lower_elementwise(Lowering& lowering, const Node& node);
std::vector<plan::View> lower_compute(Lowering& lowering, const Node& node);

/// Emits an elementwise kernel, first copying any input whose dims do not line up with the others'.
void emit_elementwise(Lowering& lowering, plan::Elementwise kernel);
plan::Instruction constant_step(const Tensor& scalar, DType dtype);

}  // namespace pumice::passes
