#pragma once

#include "plan/lowering.h"

namespace pumice::plan {

/// The gradient of a convolution's filters. x [N, C, H, W] and dy [N, O, OH, OW] have any strides, and
/// out [O, C/groups, KH, KW] is contiguous.
struct FilterGradient {
  View x, dy, out;
  std::array<std::int64_t, 2> stride, padding, dilation;  ///< The padding is top and left.
  std::int64_t groups = 1;
  PUMICE_OPERANDS(reads(x, dy), writes(out), settings(stride, padding, dilation, groups))

  bool canonicalize(const Target&) { return all_flat(x) && all_flat(dy) && all_contiguous({&out}); }
  KernelCost cost() const {
    return {fmt::format("filter gradient {} over {}", sizes_of(out.shape()), sizes_of(dy.shape())),
            2.0 * static_cast<double>(out.elements()) * static_cast<double>(dy.size(0) * dy.size(2) * dy.size(3))};
  }

  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    const auto flat = [&](const View& view) { return all_flat(view) ? view : lowering.contiguous(view); };
    const View out = lowering.result(node);
    lowering.emit(FilterGradient{flat(lowering[node.input(0)]), flat(lowering[node.input(1)]), out,
                                 pair_attribute(node, "stride"), pair_attribute(node, "padding"),
                                 pair_attribute(node, "dilation"), node.attributes().integer("groups")});
    return {out};
  }
};

}  // namespace pumice::plan
