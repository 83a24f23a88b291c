// Interpolation, cross-entropy and long convolution.

#include <pumice/signal_ops.h>
#include <pumice/train.h>

#include "ops/harness.h"

namespace pumice::test {
namespace {

auto interpolation_by(Interpolation mode, bool align_corners) {
  return [options = InterpolateOptions{mode, align_corners}](CaseGraph& c) {
    c.check(interpolate1d(c.input({13}), 31, options));
    c.check(interpolate1d(c.input({2, 3, 2, 37}), 9, options));
    c.check(interpolate1d(c.input({3, 2048}), 4096, options));
    c.check(interpolate1d(c.input({2, 1031}), 5003, options));
    c.check(interpolate1d(c.input({2, 20011}), 131, options));
    c.check(interpolate1d(transpose(c.input({2, 50, 3}), 1, 2), 77, options));
    c.check(concat({c.input({2, 1, 21}), interpolate1d(crop(c.input({2, 3, 20}), 2, 3, 9), 21, options)}, 1));
  };
}

const std::vector<Shape>& logit_shapes() {
  static const std::vector<Shape> shapes{{3, 1}, {1031, 5}, {2, 35, 16}, {67, 33}, {9, 1000}, {3, 51289}};
  return shapes;
}

void dense_cross_entropy(CaseGraph& c) {
  for (const Shape& shape : logit_shapes()) {
    const Value logits = c.input(shape, {-8, 8});
    const Value targets = c.input(shape, {0, 2 / static_cast<double>(shape.back())});
    c.check(softmax_cross_entropy(logits, targets));
    c.check(softmax_cross_entropy(logits, targets, {.reduction = Reduction::mean, .label_smoothing = 0.1}));
  }
  const Value other_dtype = c.input(c.random(c.dtype() == DType::f32 ? DType::f16 : DType::f32, {7, 19}, {0, 0.1}));
  c.check(softmax_cross_entropy(transpose(c.input({19, 7}), 0, 1), other_dtype));
}

void class_cross_entropy(CaseGraph& c) {
  for (const Shape& shape : logit_shapes()) {
    const Value logits = c.input(shape, {-8, 8});
    const Value classes = c.indices({shape.begin(), shape.end() - 1}, {-1, static_cast<double>(shape.back() - 1)});
    c.check(softmax_cross_entropy(logits, classes, {.ignore_index = -1}));
    c.check(softmax_cross_entropy(logits, classes,
                                  {.ignore_index = -1, .reduction = Reduction::mean, .label_smoothing = 0.2}));
  }
  c.check(softmax_cross_entropy(c.input({40, 6}), c.indices({40}, {-3, 8}, DType::i64), {.ignore_index = 2}));
}

void cross_entropy_gradients(CaseGraph& c) {
  const auto check = [&](const Value& logits, const Value& targets, double smoothing) {
    const Value losses = softmax_cross_entropy(logits, targets, {.ignore_index = -1, .label_smoothing = smoothing});
    c.check(gradients(sum(losses * c.input(c.random(DType::f32, losses.shape(), {-2, 2}))), {logits})[0]);
  };
  check(c.input({70, 5}, {-8, 8}), c.indices({70}, {-2, 5}), 0);
  check(c.input({3, 9001}, {-8, 8}), c.indices({3}, {0, 9000}), 0.2);
  check(c.input({9, 131}, {-8, 8}), c.input({9, 131}, {0, 0.02}), 0.1);
}

/// Rows that fill a fraction of a workgroup, half a transform and more than half, and operands that are views.
void long_convolutions(CaseGraph& c) {
  c.check(fft_conv1d(c.input({1, 3, 1000}), c.weight({3, 1999}), 999));
  c.check(fft_conv1d(crop(c.input({3, 2, 60}), 2, 3, 50), transpose(c.input({9, 2}), 0, 1), 2));
}

}  // namespace

OpCases signal_cases() {
  return {
      {"interpolate_linear_aligned", float_dtypes, Match::rounded, interpolation_by(Interpolation::linear, true)},
      {"interpolate_linear_half_pixel", f32_and_f16, Match::rounded, interpolation_by(Interpolation::linear, false)},
      {"interpolate_nearest_aligned", f32_and_f16, Match::exact, interpolation_by(Interpolation::nearest, true)},
      {"interpolate_nearest", f32_and_f16, Match::exact, interpolation_by(Interpolation::nearest, false)},
      {"interpolate_nearest_exact", f32_and_f16, Match::exact, interpolation_by(Interpolation::nearest_exact, false)},
      {"fft_conv1d", f32_and_f16, Match::rounded, long_convolutions},
      {"cross_entropy_dense", float_dtypes, Match::rounded, dense_cross_entropy},
      {"cross_entropy_classes", f32_and_f16, Match::rounded, class_cross_entropy},
      {"cross_entropy_backward", f32_and_f16, Match::rounded, cross_entropy_gradients},
  };
}

}  // namespace pumice::test
