// Inverse trigonometry, all by way of atan2.

#include <pumice/array_ops.h>

#include <numbers>

#include "ops/rules.h"

namespace pumice::ops {
namespace {

/// -0 included.
Value has_minus_sign(const Value& x) { return logical_or(less(x, 0), less(1 / x, 0)); }

/// atan(t) for t from 0 to 1. Past tan(pi / 8) it is pi / 4 + atan((t - 1) / (t + 1)), so nine terms of the series do.
Value first_octant_angle(const Value& t) {
  const Value is_steep = greater(t, std::numbers::sqrt2 - 1);
  const Value u = select(is_steep, (t - 1) / (t + 1), t), square = u * u;
  Value series = square / 17;
  for (int power = 15; power > 1; power -= 2) series = square * (1.0 / power - series);
  const Value angle = u - u * series;
  return select(is_steep, angle + std::numbers::pi / 4, angle);
}

Value angle_of_point(const Value& y, const Value& x) {
  const Value is_left = has_minus_sign(x), is_below = has_minus_sign(y);
  const Value across = select(is_left, -x, x), up = select(is_below, -y, y), is_upright = less(across, up);
  const Value shorter = select(is_upright, across, up), longer = select(is_upright, up, across);
  const Value ratio = shorter / select(equal(longer, 0), 1, longer);
  const double infinity = highest_of(DType::f32);
  Value angle = first_octant_angle(select(logical_and(equal(across, infinity), equal(up, infinity)), 1, ratio));
  angle = select(is_upright, std::numbers::pi / 2 - angle, angle);
  angle = select(is_left, std::numbers::pi - angle, angle);
  return select(is_below, -angle, angle);
}

/// sqrt(1 - x^2), accurate near the ends.
Value other_leg(const Value& x) { return sqrt((1 - x) * (1 + x)); }

template <class Function>
Value angle_in_f32(const char* op, const Value& x, const Function& function) {
  check_float(op, "x", x);
  const ir::KeepF32 keep(x.graph());
  return cast(function(as_f32(x)), x.dtype());
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value asin(const Value& x) {
  return ops::angle_in_f32("asin", x, [](const Value& v) { return ops::angle_of_point(v, ops::other_leg(v)); });
}

Value acos(const Value& x) {
  return ops::angle_in_f32("acos", x, [](const Value& v) { return ops::angle_of_point(ops::other_leg(v), v); });
}

Value atan(const Value& x) {
  return ops::angle_in_f32("atan", x,
                           [](const Value& v) { return ops::angle_of_point(v, full(v.graph(), v.dtype(), {}, 1)); });
}

Value atan2(const Value& y, const Value& x) {
  ops::check_float("atan2", "y", y);
  return ops::angle_in_f32("atan2", x, [&](const Value& v) {
    ops::check_same_dtype("atan2", y, x);
    ops::broadcast_shape("atan2", y.shape(), x.shape());
    return ops::angle_of_point(ops::as_f32(y), v);
  });
}

}  // namespace pumice
