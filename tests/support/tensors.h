#pragma once

#include <gtest/gtest.h>

#include <pumice/tensor.h>

namespace pumice::test {

/// Uniform over low..high, and the same on every platform. For an integer dtype both ends are included.
Tensor random_tensor(const TensorType& type, std::uint32_t seed, double low = -1, double high = 1);

/// ||actual - expected|| / ||expected||, in the Euclidean norm. Infinite when the shapes differ, or for a NaN.
double relative_error(const Tensor& actual, const Tensor& expected);

/// Whether the shapes match, and each element is within tolerance * (|expected| + the root mean square of `expected`).
/// NaN and infinities must be in the same places. Integers must be equal, in dtype too.
testing::AssertionResult is_close(const Tensor& actual, const Tensor& expected, double tolerance);

/// For `is_close`, after a few ops in a float dtype: ten times its rounding error, and more in f32 for long sums and
/// for a GPU's exponential.
double tolerance_for(DType dtype);

}  // namespace pumice::test
