#pragma once

#include "plan/lowering.h"

namespace pumice::plan {

/// x [rows, I] to out [rows, O], with adjacent columns.
struct Interpolate {
  View x, out;
  ir::Mapping mapping;
  PUMICE_OPERANDS(reads(x), writes(out), settings(mapping))

  bool canonicalize(const Target&) { return has_adjacent_rows(x) && has_adjacent_rows(out); }
  KernelCost cost() const { return cost_over("interpolate1d", out, 3); }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    const View x = lowering.rows(lowering[node.input(0)]), result = lowering.result(node);
    const auto mapping = static_cast<ir::Mapping>(node.attributes().integer("mapping"));
    lowering.emit(Interpolate{x, lowering.rows(result), mapping});
    return {result};
  }
};

}  // namespace pumice::plan
