#pragma once

#include "plan/lowering.h"

namespace pumice::plan {

/// Contiguous logits [N, C], targets [N, C] or i32 [N], and f32 out [N].
struct CrossEntropy {
  View logits, targets, out;
  float smoothing = 0;
  std::int64_t ignore_index = -100;
  PUMICE_OPERANDS(reads(logits, targets), writes(out), settings(smoothing, ignore_index))

  bool canonicalize(const Target&) { return all_contiguous({&logits, &targets, &out}) && out.dtype == DType::f32; }
  KernelCost cost() const { return cost_over("softmax_cross_entropy", logits, 6); }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    const View out = lowering.result(node);
    lowering.emit(CrossEntropy{lowering.contiguous(lowering[node.input(0)]),
                               lowering.contiguous(lowering[node.input(1)]), out, real_attribute(node, "smoothing"),
                               node.attributes().integer("ignore_index")});
    return {out};
  }
};

}  // namespace pumice::plan
