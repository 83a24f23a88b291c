#pragma once

#include <algorithm>
#include <array>

#include "plan/lowering.h"

namespace pumice::plan {

/// ops::cached_attention. The last axes of q, k and v are adjacent, and the three have the same strides.
/// Everything else is contiguous.
struct CachedAttention {
  View q, k, v, keys, values, position, ancestors, out;
  float scale = 1;
  PUMICE_OPERANDS(reads(q, k, v, position, ancestors), writes(out), updates(keys, values), settings(scale))

  bool canonicalize(const Target&) {
    return all_flat(q) && q.is_unit(2) && q.axes == k.axes && q.axes == v.axes &&
           all_contiguous({&keys, &values, &position, &ancestors, &out});
  }
  // How much of the cache is read depends on the position, so only the new token is counted.
  KernelCost cost() const { return cost_over("cached_attention", q, 4); }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    CachedAttention kernel{lowering[node.input(0)],       lowering[node.input(1)],    lowering[node.input(2)],
                           lowering.writable(node, 3),    lowering.writable(node, 4), lowering.dense(node.input(5)),
                           lowering.dense(node.input(6)), lowering.result(node),      real_attribute(node, "scale")};
    const auto has_own_dtype = [&](const View* view) { return view->dtype == kernel.out.dtype; };
    const std::array projections{&kernel.q, &kernel.k, &kernel.v};
    if (!std::ranges::all_of(projections, has_own_dtype) || !lowering.try_emit(kernel)) {
      for (View* projection : projections) *projection = lowering.contiguous(*projection, kernel.out.dtype);
      lowering.emit(kernel);
    }
    return {kernel.out, kernel.keys, kernel.values};
  }
};

}  // namespace pumice::plan
