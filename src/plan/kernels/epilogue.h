#pragma once

#include "plan/lowering.h"

namespace pumice::plan {

/// result = activation(scale * sum + bias) + residual
struct Epilogue {
  float scale = 1;
  View bias = {};  ///< f32, contiguous, one for each output column or channel.
  std::optional<ir::Op> activation = {};
  float alpha = 0;
  View residual = {};  ///< Shaped as the result, and bound by the same rules.
  PUMICE_OPERANDS(reads(bias, residual), settings(scale, activation, alpha))

  /// " +bias +residual"
  std::string suffix() const {
    return fmt::format("{}{}{}{}", scale != 1 ? " +scale" : "", bias ? " +bias" : "", activation ? " +activation" : "",
                       residual ? " +residual" : "");
  }
};

}  // namespace pumice::plan
