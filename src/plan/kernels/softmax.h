#pragma once

#include "plan/lowering.h"

namespace pumice::plan {

/// [rows, C] with adjacent columns.
struct Softmax {
  View x, out;
  PUMICE_OPERANDS(reads(x), writes(out))

  bool canonicalize(const Target&) { return has_adjacent_rows(x) && has_adjacent_rows(out); }
  KernelCost cost() const { return cost_over("softmax", x, 5); }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    const View x = lowering.rows(lowering[node.input(0)]), result = lowering.result(node);
    lowering.emit(Softmax{x, lowering.rows(result)});
    return {result};
  }
};

}  // namespace pumice::plan
