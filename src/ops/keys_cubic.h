#pragma once

namespace pumice::ops {

// Keys' cubic filter with parameter a, at a distance of d samples: a number or a Value.

/// For d from 0 to 1.
auto near_cubic(const auto& d, double a) { return ((a + 2) * d - (a + 3)) * d * d + 1; }
/// For d from 1 to 2.
auto far_cubic(const auto& d, double a) { return a * (((d - 5) * d + 8) * d - 4); }

/// PyTorch's a, but for antialiasing, where it follows Pillow.
inline constexpr double sharp_cubic = -0.75, antialiasing_cubic = -0.5;

}  // namespace pumice::ops
