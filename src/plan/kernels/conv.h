#pragma once

#include <array>

#include "plan/kernels/epilogue.h"
#include "plan/kernels/layer_norm.h"

namespace pumice::plan {

/// x [N, C, H, W] and out [N, O, OH, OW] have any strides; `out` is channels-last where x is.
/// w is [KH, KW, C/groups, O], contiguous.
struct Conv {
  View x, w, out;
  std::array<std::int64_t, 2> stride, padding, dilation;  ///< The padding is top and left.
  std::int64_t groups = 1;
  Epilogue epilogue = {};
  /// Only where `Target::accepts`: each cell of the result is also normalised over its channels, into `normalized`.
  std::optional<Norm> norm = {};
  View normalized = {};
  PUMICE_OPERANDS(reads(x, w, epilogue, norm), writes(out, normalized), settings(stride, padding, dilation, groups))

  bool canonicalize(const Target& target);
  KernelCost cost() const;
  static std::vector<View> lower(Lowering& lowering, const Node& node);
};

}  // namespace pumice::plan
