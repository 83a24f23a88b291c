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
  /// Other than 1 only where `Target::accepts`: negative entries of x are first multiplied by this, from 0 to 1.
  float input_slope = 1;
  /// From `lower_transposed` alone: w has O * phases filters, and filter o * phases + p of column j is stored in
  /// column j * phases + p - crop of channel o, if there is one. `out` then has any strides.
  std::int64_t phases = 1, crop = 0;
  PUMICE_OPERANDS(reads(x, w, epilogue, norm), writes(out, normalized),
                  settings(stride, padding, dilation, groups, input_slope, phases, crop))

  bool canonicalize(const Target& target);
  KernelCost cost() const;
  static std::vector<View> lower(Lowering& lowering, const Node& node);
  /// For a conv_transpose1d of one group and no dilation, whose stride is over 1 and divides its taps.
  static std::vector<View> lower_transposed(Lowering& lowering, const Node& node);
};

}  // namespace pumice::plan
