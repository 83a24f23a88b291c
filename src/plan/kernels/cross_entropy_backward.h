#pragma once

#include "plan/lowering.h"

namespace pumice::plan {

/// out = dy (softmax(logits) - smoothed targets). Logits and out are [N, C] with adjacent columns. Targets [N, C] or
/// i32 [N], and f32 dy [N], are contiguous. An ignored row gives zeros, and a class out of range gives NaN.
struct CrossEntropyBackward {
  View logits, targets, dy, out;
  float smoothing = 0;
  std::int64_t ignore_index = -100;
  PUMICE_OPERANDS(reads(logits, targets, dy), writes(out), settings(smoothing, ignore_index))

  bool canonicalize(const Target&) {
    return has_adjacent_rows(logits) && has_adjacent_rows(out) && all_contiguous({&targets, &dy}) &&
           dy.dtype == DType::f32;
  }
  KernelCost cost() const { return cost_over("softmax_cross_entropy_backward", logits, 8); }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    const View out = lowering.result(node);
    lowering.emit(CrossEntropyBackward{lowering.rows(lowering[node.input(0)]),
                                       lowering.contiguous(lowering[node.input(1)]), lowering.dense(node.input(2)), out,
                                       real_attribute(node, "smoothing"), node.attributes().integer("ignore_index")});
    return {out};
  }
};

}  // namespace pumice::plan
