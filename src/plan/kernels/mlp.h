#pragma once

#include "plan/kernels/matmul.h"

namespace pumice::plan {

/// Only where `Target::accepts`: two matmuls of one batch, with no `out` or residual in the first and no `a` in the
/// second. The hidden rows between them are never stored.
struct Mlp {
  Matmul expand, contract;
  PUMICE_OPERANDS(updates(expand, contract))  // Their own roles apply.

  bool canonicalize(const Target& target) { return target.accepts(*this); }
  KernelCost cost() const {
    const std::int64_t rows = expand.a.size(1);
    return {fmt::format("mlp {} by {}", sizes_of({rows, expand.a.size(2)}), expand.b.size(1)),
            2.0 * static_cast<double>(rows) * static_cast<double>(expand.b.elements() + contract.b.elements())};
  }
};

}  // namespace pumice::plan
