#pragma once

#include "plan/kernels/epilogue.h"
#include "plan/kernels/layer_norm.h"

namespace pumice::plan {

/// out [batch, M, N] = a [batch, M, K] times the transpose of b [batch, N, K].
/// The last axis of each is adjacent; or where `Target::accepts`, the rows of a or b. The batch axes have the same one
/// or two dims. Rows of `a` may overlap.
struct Matmul {
  View a, b, out;
  Epilogue epilogue = {};
  /// Only where `Target::accepts`: the rows of `a` are normalised first, and then also stored to `normalized`,
  /// [1, M, K] with adjacent columns, if that is present.
  std::optional<Norm> prologue = {};
  View normalized = {};
  /// Only where `Target::wants_int8`: b is one dense i8 matrix, whose row n stands for b[n, :] * b_scales[n].
  View b_scales = {};
  PUMICE_OPERANDS(reads(a, b, epilogue, prologue, b_scales), writes(out, normalized))

  bool canonicalize(const Target& target);
  KernelCost cost() const;
  static std::vector<View> lower(Lowering& lowering, const Node& node);
};

}  // namespace pumice::plan
