#pragma once

#include "plan/lowering.h"

namespace pumice::plan {

/// out[row] = op over x[row, :]. Rows and columns have any strides; rows may be nested; `out` is contiguous.
struct Reduce {
  ir::Op op;
  View x, out;
  PUMICE_OPERANDS(reads(x), writes(out), settings(op))

  bool canonicalize(const Target&) { return x.is_flat(1) && out.is_contiguous(); }
  KernelCost cost() const { return cost_over("reduce", x, 1); }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    View x = lowering[node.input(0)];
    const int last = x.rank() - 1;
    // Rows are visited, and results laid out, in the order in which they lie in memory.
    View rows = x;
    rows.axes.pop_back();
    Shape order = memory_order(rows);
    const View out = lowering.result(node, order);
    order.push_back(last);
    x = lowering.reshape(transposed(x, order), {out.elements(), x.size(last)});
    if (!x.is_flat(1)) x = lowering.materialize(x, x.dtype);
    lowering.emit(Reduce{ir::op_of(node), x, dense_view(out.storage, out.dtype, {out.elements()})});
    return {out};
  }
};

}  // namespace pumice::plan
