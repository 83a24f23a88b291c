#pragma once

#include <cmath>

#include "plan/lowering.h"

namespace pumice::plan {

/// result = clamp(activation(scale * sum + bias) + residual, low, high), which keeps a NaN.
struct Epilogue {
  float scale = 1;
  View bias = {};  ///< f32, contiguous, one for each output column or channel.
  std::optional<ir::Op> activation = {};
  float alpha = 0;
  View residual = {};  ///< Shaped as the result, and bound by the same rules.
  float low = -INFINITY, high = INFINITY;
  PUMICE_OPERANDS(reads(bias, residual), settings(scale, activation, alpha, low, high))

  bool clamps() const { return low != -INFINITY || high != INFINITY; }

  /// " +bias +residual"
  std::string suffix() const {
    return fmt::format("{}{}{}{}{}", scale != 1 ? " +scale" : "", bias ? " +bias" : "",
                       activation ? " +activation" : "", residual ? " +residual" : "", clamps() ? " +clamp" : "");
  }
};

}  // namespace pumice::plan
