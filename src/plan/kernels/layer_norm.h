#pragma once

#include "plan/lowering.h"

namespace pumice::plan {

/// The parameters of a layer norm. Gain and bias are f32 and contiguous, and both present or both absent.
struct Norm {
  View gain = {}, bias = {};
  float epsilon = 0;
  PUMICE_OPERANDS(reads(gain, bias), settings(epsilon))

  bool is_canonical() const { return all_contiguous({&gain, &bias}); }
};

/// [rows, C] with adjacent columns.
struct LayerNorm {
  View x, out;
  Norm norm;
  PUMICE_OPERANDS(reads(x, norm), writes(out))

  bool canonicalize(const Target&) { return has_adjacent_rows(x) && has_adjacent_rows(out) && norm.is_canonical(); }
  KernelCost cost() const { return cost_over("layer_norm", x, 8); }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    const View x = lowering.rows(lowering[node.input(0)]), result = lowering.result(node);
    Norm norm{.epsilon = real_attribute(node, "epsilon")};
    if (node.inputs().size() > 1) {
      norm.gain = lowering.contiguous(lowering[node.input(1)], DType::f32);
      norm.bias = lowering.contiguous(lowering[node.input(2)], DType::f32);
    }
    lowering.emit(LayerNorm{x, lowering.rows(result), norm});
    return {result};
  }
};

}  // namespace pumice::plan
