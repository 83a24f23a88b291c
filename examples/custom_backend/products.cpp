// The two primitives that multiply and sum.

#include <algorithm>

#include "primitives.h"

namespace loops {
namespace {

pm::Tensor matmul(const Call& call) {
  const auto a = call.inputs[0].to_vector<float>();
  const auto b = call.inputs[1].to_vector<float>();
  const std::int64_t height = call.result.shape.end()[-2];
  const std::int64_t width = call.result.shape.back();
  const std::int64_t depth = call.inputs[0].shape().back();
  std::vector<float> result;
  for (std::int64_t row = 0; row * depth < std::ssize(a); ++row) {
    const float* matrix = b.data() + row / height * depth * width;
    std::vector<double> sums(width);
    for (std::int64_t k = 0; k < depth; ++k) {
      const double factor = a[row * depth + k];
      for (std::int64_t column = 0; column < width; ++column) sums[column] += factor * matrix[k * width + column];
    }
    result.insert(result.end(), sums.begin(), sums.end());
  }
  return call.finish(result);
}

/// Adds to `sums` one input plane's share of one output plane.
void correlate(const Call& call, const float* plane, const float* taps, std::vector<double>& sums) {
  const auto& stride = call.attributes.integers("stride");
  const auto& padding = call.attributes.integers("padding");
  const auto& dilation = call.attributes.integers("dilation");
  const pm::Shape& in = call.inputs[0].shape();
  const pm::Shape& kernel = call.inputs[1].shape();
  const pm::Shape& out = call.result.shape;
  for (std::int64_t tap = 0; tap < kernel[2] * kernel[3]; ++tap) {
    const std::int64_t top = tap / kernel[3] * dilation[0] - padding[0];
    const std::int64_t left = tap % kernel[3] * dilation[1] - padding[1];
    for (std::int64_t row = 0, y = top; row < out[2]; ++row, y += stride[0]) {
      for (std::int64_t column = 0, x = left; column < out[3]; ++column, x += stride[1]) {
        const bool inside = y >= 0 && y < in[2] && x >= 0 && x < in[3];
        if (inside) sums[row * out[3] + column] += static_cast<double>(plane[y * in[3] + x]) * taps[tap];
      }
    }
  }
}

pm::Tensor conv2d(const Call& call) {
  const auto x = call.inputs[0].to_vector<float>();
  const auto weights = call.inputs[1].to_vector<float>();
  const pm::Shape& in = call.inputs[0].shape();
  const pm::Shape& kernel = call.inputs[1].shape();
  const std::int64_t filters_per_group = kernel[0] / call.attributes.integer("groups");
  std::vector<float> result;
  for (std::int64_t image = 0; image < in[0]; ++image) {
    for (std::int64_t filter = 0; filter < kernel[0]; ++filter) {
      const std::int64_t first_plane = image * in[1] + filter / filters_per_group * kernel[1];
      std::vector<double> sums(call.result.shape[2] * call.result.shape[3]);
      for (std::int64_t channel = 0; channel < kernel[1]; ++channel) {
        correlate(call, x.data() + (first_plane + channel) * in[2] * in[3],
                  weights.data() + (filter * kernel[1] + channel) * kernel[2] * kernel[3], sums);
      }
      result.insert(result.end(), sums.begin(), sums.end());
    }
  }
  return call.finish(result);
}

}  // namespace

Kernels product_kernels() { return {{"matmul", matmul}, {"conv2d", conv2d}}; }

}  // namespace loops
