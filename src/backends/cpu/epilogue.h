#pragma once

#include "backends/cpu/operator.h"
#include "plan/kernels/conv.h"
#include "plan/kernels/matmul.h"

namespace pumice::cpu {

/// Sums that are complete, and that the epilogue may overwrite.
struct Sums {
  float* data;
  Index pitch, rows, columns;
};

/// Where sums go. All is relative to the first of them.
struct Destination {
  Block out;
  Block residual = {};
  const float* column_bias = nullptr;
  const float* row_bias = nullptr;

  std::array<Upcoming, 2> upcoming() const {
    const auto matrix = [](const Block& block) {
      return block.start.dtype == DType::f32 && block.column == 1 ? Upcoming{block.start.as<float>(), block.row}
                                                                  : Upcoming{};
    };
    return {matrix(out), matrix(residual)};
  }
};

void finish_sums(const Simd& simd, const plan::Epilogue& epilogue, const Sums& sums, const Destination& to);

/// The part of a matmul's result that starts at `row` and `column`.
Destination matmul_destination(const Context& context, const plan::Matmul& kernel, Index batch, Index row,
                               Index column);

/// The part of a convolution's result that starts at one cell and channel, as [cells along the width, channels].
Destination conv_destination(const Context& context, const plan::Conv& kernel, Index image, Index channel, Index y,
                             Index x);

}  // namespace pumice::cpu
