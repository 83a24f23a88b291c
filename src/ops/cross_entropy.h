#pragma once

#include <cmath>

namespace pumice::ops {

/// A row of targets whose sum is this near one counts as summing to one. What rounding leaves over would otherwise be
/// multiplied by the largest logit. shaders/cross_entropy.comp has the same number.
inline constexpr float target_sum_tolerance = 1e-5F;

inline double missing_target_mass(double sum) { return std::abs(1 - sum) < target_sum_tolerance ? 0 : 1 - sum; }

}  // namespace pumice::ops
