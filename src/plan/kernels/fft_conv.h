#pragma once

// A real convolution modulo X^(2M) + 1 is a complex one modulo X^M - i, on z[n] = x[n] + i x[n + M]. The transform
// splits X^(2h) - t^2 into X^h - t and X^h + t until h is 1: a butterfly (a, b) to (a + t b, a - t b). The spectrum's
// order does not matter to a product, so nothing is permuted, and no two signals share a transform.

#include "plan/lowering.h"

namespace pumice::plan {

/// x and out [rows, L], and filters [C, K], with adjacent columns. Row r has filter r % C.
/// Tap j of a filter goes to place j - lookahead; where that is negative, 2M further on and negated.
struct FftConv {
  View x, filters, out;
  /// Contiguous f32 [M, 2]: the t of each split. Split 1 is the first, and the halves of n are split by 2n and 2n + 1.
  View twiddles;
  std::int64_t lookahead = 0;
  PUMICE_OPERANDS(reads(x, filters, twiddles), writes(out), settings(lookahead))

  /// M: a power of two, at least 16.
  static std::int64_t points_for(const Node& node);

  bool canonicalize(const Target&) {
    return has_adjacent_rows(x) && has_adjacent_rows(filters) && has_adjacent_rows(out);
  }
  KernelCost cost() const;
  static std::vector<View> lower(Lowering& lowering, const Node& node);
};

}  // namespace pumice::plan
