#pragma once

#include <algorithm>
#include <numeric>

#include "plan/lowering.h"

namespace pumice::plan {

/// All are [B, H, L, D] of one dtype, and y is attention's result. B and the lengths may have two dims, split as in
/// `Attention`. Unless `Target::accepts` another layout, each row is adjacent in memory, and aligned to 8 elements or
/// to as many of them as divide D.
struct AttentionBackward {
  View q, k, v, y, dy, dq, dk, dv;
  View key_lengths = {};  ///< Contiguous.
  float scale = 1;
  bool causal = false;
  PUMICE_OPERANDS(reads(q, k, v, y, dy, key_lengths), writes(dq, dk, dv), settings(scale, causal))

  bool canonicalize(const Target& target) {
    const std::vector<View*> all{&q, &k, &v, &y, &dy, &dq, &dk, &dv};
    const auto has_aligned_rows = [](const View* view) {
      return view->is_unit(3) && view->is_aligned(std::gcd(view->size(3), 8));
    };
    return share_axis(all, 0, 2) && share_axis(all, 1, 1) && share_axis({&q, &y, &dy, &dq}, 2, 2) &&
           share_axis({&k, &v, &dk, &dv}, 2, 2) && all_contiguous({&key_lengths}) &&
           std::ranges::all_of(all, [&](const View* view) { return view->dtype == dq.dtype && view->is_flat(3); }) &&
           (std::ranges::all_of(all, has_aligned_rows) || target.accepts(*this));
  }

  KernelCost cost() const {
    return {fmt::format("attention_backward {} over {}", sizes_of(q.shape()), k.size(2)),
            (8.0 * static_cast<double>(q.elements()) + 6.0 * static_cast<double>(y.elements())) *
                static_cast<double>(k.size(2))};
  }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    const DType dtype = node.output(0).dtype();
    const auto input = [&](int i) { return lowering[node.input(i)]; };
    const auto result = [&](int i) { return lowering.temporary(dtype, node.output(i).shape()); };
    AttentionBackward kernel{input(0), input(1), input(2), input(3), input(4), result(0), result(1), result(2)};
    std::vector<View> results{kernel.dq, kernel.dk, kernel.dv};
    if (node.inputs().size() > 5) kernel.key_lengths = lowering.dense(node.input(5));
    kernel.scale = real_attribute(node, "scale");
    kernel.causal = node.attributes().integer("causal") != 0;
    for (View* operand : {&kernel.dy, &kernel.y, &kernel.q, &kernel.k, &kernel.v}) {
      if (lowering.try_emit(kernel)) return results;
      *operand = lowering.materialize(*operand, dtype);
    }
    lowering.emit(kernel);
    return results;
  }
};

}  // namespace pumice::plan
