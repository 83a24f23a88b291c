#pragma once

#include "plan/lowering.h"

namespace pumice::plan {

/// [rows, C] with adjacent columns, each of any float dtype. The gain is f32 and contiguous, or absent.
struct LayerNormBackward {
  View x, dy, dx;
  View gain = {};
  float epsilon = 0;
  PUMICE_OPERANDS(reads(x, dy, gain), writes(dx), settings(epsilon))

  bool canonicalize(const Target&) {
    return has_adjacent_rows(x) && has_adjacent_rows(dy) && has_adjacent_rows(dx) && all_contiguous({&gain});
  }
  KernelCost cost() const { return cost_over("layer_norm_backward", x, 14); }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    const View x = lowering.rows(lowering[node.input(0)]), dy = lowering.rows(lowering[node.input(1)]);
    const View gain = node.inputs().size() > 2 ? lowering.contiguous(lowering[node.input(2)], DType::f32) : View{};
    const View dx = lowering.result(node);
    lowering.emit(LayerNormBackward{x, dy, lowering.rows(dx), gain, real_attribute(node, "epsilon")});
    return {dx};
  }
};

}  // namespace pumice::plan
