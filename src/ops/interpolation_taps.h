#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ir/op.h"

namespace pumice::ops {

/// An output of `interpolate1d` is x[first] (1 - fraction) + x[first + 1] fraction. With a fraction of 0 it is
/// x[first], and the next sample, which may not exist, is not read.
struct InterpolationTap {
  std::int64_t first = 0;
  double fraction = 0;
};

/// Where output j of `out` reads among `in` samples. Both lengths are below 2^31.
inline InterpolationTap interpolation_tap(ir::Mapping mapping, std::int64_t in, std::int64_t out, std::int64_t j) {
  const auto exact = [&](std::int64_t numerator, std::int64_t denominator) -> InterpolationTap {
    const std::int64_t first = numerator / denominator;
    if (first >= in - 1) return {in - 1};
    return {first, static_cast<double>(numerator % denominator) / static_cast<double>(denominator)};
  };
  const auto truncated = [&](float position) -> InterpolationTap {
    return {std::min(static_cast<std::int64_t>(position), in - 1)};
  };
  const std::int64_t gaps = std::max<std::int64_t>(out - 1, 1);
  const float scale = static_cast<float>(in) / static_cast<float>(out);
  switch (mapping) {
    case ir::Mapping::linear_aligned: return exact(j * (in - 1), gaps);
    case ir::Mapping::nearest_aligned: return {(2 * j * (in - 1) + gaps) / (2 * gaps)};
    case ir::Mapping::linear_half_pixel: return exact(std::max<std::int64_t>((2 * j + 1) * in - out, 0), 2 * out);
    case ir::Mapping::nearest: return truncated(static_cast<float>(j) * scale);
    case ir::Mapping::nearest_exact:
      // PyTorch takes 1/2 off in a fused multiply-add, and adds it back. A plain product picks differently at some
      // ties.
      return truncated(std::fma(static_cast<float>(j) + 0.5F, scale, -0.5F) + 0.5F);
  }
  return {};
}

}  // namespace pumice::ops
