// Matrix products and convolutions. Both add scaled rows of one operand to a row of sums, which vectorises.

#include <algorithm>

#include "core/arithmetic.h"
#include "evaluate/loops.h"

namespace pumice::loops {
namespace {

void add_scaled(double* sums, std::int64_t count, double scale, const float* values, std::int64_t stride) {
  if (stride == 1) {
    for (std::int64_t i = 0; i < count; ++i) sums[i] += scale * values[i];
  } else {
    for (std::int64_t i = 0; i < count; ++i) sums[i] += scale * values[i * stride];
  }
}

/// Builds a tensor from rows of `length` sums, each of which `accumulate(row, sums)` adds to from zero.
template <class Accumulate>
Tensor from_rows_of_sums(const TensorType& type, std::int64_t length, Accumulate accumulate) {
  Tensor result(DType::f32, type.shape);
  float* out = result.mutable_values<float>().data();
  std::vector<double> sums(length);
  for (std::int64_t row = 0, rows = type.elements() / length; row < rows; ++row) {
    std::ranges::fill(sums, 0);
    accumulate(row, sums.data());
    std::ranges::copy(sums, out + row * length);
  }
  return result.to(type.dtype);
}

/// Along one axis, outputs `first` to `end` - 1 of a tap read inputs offset + output * stride. The rest read padding.
struct TapReach {
  std::int64_t first, end, offset, stride;
};

std::vector<TapReach> tap_reaches(const Call& call, int axis) {
  const std::int64_t stride = call.attributes.integers("stride")[axis];
  const std::int64_t size = call.inputs[0].shape()[2 + axis];
  std::vector<TapReach> reaches;
  for (std::int64_t tap = 0; tap < call.inputs[1].shape()[2 + axis]; ++tap) {
    const std::int64_t offset =
        tap * call.attributes.integers("dilation")[axis] - call.attributes.integers("padding")[axis];
    reaches.push_back({std::max<std::int64_t>(-floor_div(offset, stride), 0),
                       std::min(floor_div(size - 1 - offset, stride) + 1, call.result.shape[2 + axis]), offset,
                       stride});
  }
  return reaches;
}

}  // namespace

Tensor matmul(const Call& call) {
  const Elements<float> a(call.inputs[0]), b(call.inputs[1]);
  const std::int64_t depth = call.inputs[0].shape().back();
  const std::int64_t rows = call.result.shape.end()[-2], columns = call.result.shape.back();
  return from_rows_of_sums(call.result, columns, [&](std::int64_t row, double* sums) {
    const float* matrix = b.data() + row / rows * depth * columns;
    for (std::int64_t k = 0; k < depth; ++k) add_scaled(sums, columns, a[row * depth + k], matrix + k * columns, 1);
  });
}

Tensor conv2d(const Call& call) {
  const Elements<float> x(call.inputs[0]), weights(call.inputs[1]);
  const Shape &in = call.inputs[0].shape(), &out = call.result.shape;
  const std::int64_t depth = call.inputs[1].shape()[1];
  const std::int64_t filters_per_group = out[1] / call.attributes.integer("groups");
  const std::vector<TapReach> tap_rows = tap_reaches(call, 0), tap_columns = tap_reaches(call, 1);

  const auto add_tap = [&](double* sums, double weight, const float* plane, const TapReach& h, const TapReach& w) {
    for (std::int64_t y = h.first; y < h.end && w.first < w.end; ++y) {
      const float* row = plane + (h.offset + y * h.stride) * in[3];
      add_scaled(sums + y * out[3] + w.first, w.end - w.first, weight, row + (w.offset + w.first * w.stride), w.stride);
    }
  };
  return from_rows_of_sums(call.result, out[2] * out[3], [&](std::int64_t plane, double* sums) {
    const std::int64_t filter = plane % out[1];
    const std::int64_t first_channel = plane / out[1] * in[1] + filter / filters_per_group * depth;
    const float* weight = weights.data() + filter * depth * std::ssize(tap_rows) * std::ssize(tap_columns);
    for (std::int64_t channel = first_channel; channel < first_channel + depth; ++channel) {
      for (const TapReach& h : tap_rows) {
        for (const TapReach& w : tap_columns) add_tap(sums, *weight++, x.data() + channel * in[2] * in[3], h, w);
      }
    }
  });
}

}  // namespace pumice::loops
