#pragma once

// What the elementwise primitives do to one element. Floats are computed as double, and all else as i64.

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "ir/op.h"

namespace pumice::loops {

/// A unary op ignores `b`.
inline double apply_scalar(ir::Op op, double a, double b) {
  using ir::Op;
  switch (op) {
    case Op::negate: return -a;
    case Op::abs: return std::abs(a);
    case Op::floor: return std::floor(a);
    case Op::round: return std::nearbyint(a);
    case Op::sqrt: return std::sqrt(a);
    case Op::exp: return std::exp(a);
    case Op::log: return std::log(a);
    case Op::sin: return std::sin(a);
    case Op::cos: return std::cos(a);
    case Op::tanh: return std::tanh(a);
    case Op::erf: return std::erf(a);
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::multiply: return a * b;
    case Op::divide: return a / b;
    case Op::remainder: return std::fmod(a, b);
    case Op::power: return std::pow(a, b);
    case Op::minimum: return a < b || std::isnan(a) ? a : b;
    case Op::maximum: return a > b || std::isnan(a) ? a : b;
    case Op::equal: return a == b ? 1 : 0;
    case Op::less: return a < b ? 1 : 0;
    default: fail(ErrorKind::internal, "op {} has no loop for floats", static_cast<int>(op));
  }
}

inline std::int64_t apply_scalar(ir::Op op, std::int64_t a, std::int64_t b) {
  using ir::Op;
  // Unsigned arithmetic wraps.
  const auto left = static_cast<std::uint64_t>(a), right = static_cast<std::uint64_t>(b);
  const auto negated = static_cast<std::int64_t>(0 - left);
  switch (op) {
    case Op::negate: return negated;
    case Op::abs: return a < 0 ? negated : a;
    case Op::add: return static_cast<std::int64_t>(left + right);
    case Op::subtract: return static_cast<std::int64_t>(left - right);
    case Op::multiply: return static_cast<std::int64_t>(left * right);
    case Op::divide: return b == 0 ? 0 : b == -1 ? negated : a / b;
    case Op::remainder: return b == 0 || b == -1 ? 0 : a % b;
    case Op::minimum: return std::min(a, b);
    case Op::maximum: return std::max(a, b);
    case Op::equal: return a == b ? 1 : 0;
    case Op::less: return a < b ? 1 : 0;
    default: fail(ErrorKind::internal, "op {} has no loop for integers", static_cast<int>(op));
  }
}

}  // namespace pumice::loops
