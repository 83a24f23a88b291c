#pragma once

// The discrete Fourier transform in the primitives.

#include <pumice/graph.h>

namespace pumice::ops {

/// Two f32 tensors of one shape. An empty `im` is zeros.
struct Complex {
  Value re, im = {};
};

/// Broadcasts. `b` must have both parts.
Complex complex_product(const Complex& a, const Complex& b);

/// Along the last axis, which is not empty.
Complex dft(const Complex& x);
/// `x` must have both parts.
Complex inverse_dft(const Complex& x);

}  // namespace pumice::ops
