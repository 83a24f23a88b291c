#pragma once

#include <array>

#include "plan/lowering.h"

namespace pumice::plan {

/// x [N, C, H, W] and out [N, C, OH, OW], of one float dtype and with any strides. NaN wins, and padding is -inf.
struct MaxPool {
  View x, out;
  std::array<std::int64_t, 2> kernel, stride, padding, dilation;  ///< The padding is top and left.
  PUMICE_OPERANDS(reads(x), writes(out), settings(kernel, stride, padding, dilation))

  bool canonicalize(const Target&) { return all_flat(x) && all_flat(out) && x.dtype == out.dtype; }
  KernelCost cost() const { return cost_over("max_pool", out, static_cast<double>(kernel[0] * kernel[1])); }

  /// For a max_pool2d of four axes.
  static std::vector<View> lower(Lowering& lowering, const Node& node) {
    View x = lowering[node.input(0)];
    if (!all_flat(x) || x.dtype != node.output().dtype())
      x = lowering.materialize(x, node.output().dtype(), memory_order(x));
    const View out = lowering.result(node, x.stride(1) == 1 ? channels_last_order() : Shape{});
    lowering.emit(MaxPool{x, out, pair_attribute(node, "kernel"), pair_attribute(node, "stride"),
                          pair_attribute(node, "padding"), pair_attribute(node, "dilation")});
    return {out};
  }
};

}  // namespace pumice::plan
