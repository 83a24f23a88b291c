#pragma once

#include "plan/kernels/attention.h"
#include "plan/kernels/matmul.h"

namespace pumice::plan {

/// Only where `Target::accepts`: a matmul with no `out`, whose result [1, B Lq, H D] is the absent q of an attention.
struct ProjectedAttention {
  Matmul projection;
  Attention attention;
  PUMICE_OPERANDS(updates(projection, attention))  // Their own roles apply.

  bool canonicalize(const Target& target) { return target.accepts(*this); }
  KernelCost cost() const {
    const View& out = attention.out;
    return {
        fmt::format("projected attention {} over {}", sizes_of(out.shape()), attention.k.size(2)),
        static_cast<double>(out.elements()) * static_cast<double>(2 * projection.b.size(2) + 4 * attention.k.size(2))};
  }
};

/// Whether `heads` [B, H, L, D] lies as contiguous rows [B L, H D].
inline bool lies_as_rows(const View& heads) { return transposed(heads, {0, 2, 1, 3}).is_contiguous(); }

}  // namespace pumice::plan
