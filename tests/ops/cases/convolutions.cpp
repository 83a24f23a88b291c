#include "ops/cases/layers.h"

namespace pumice::test {
namespace {

Value channels_first(const Value& x) { return transpose(x, {0, 3, 1, 2}); }
Value channels_last(const Value& x) { return transpose(x, {0, 2, 3, 1}); }

/// The same convolution over both layouts.
void check_both_layouts(CaseGraph& c, const Shape& shape, std::int64_t width, Size2d kernel,
                        const Conv2dOptions& options) {
  c.check(conv_layer(c, c.input(shape), width, kernel, options));
  const Value cells = c.input({shape[0], shape[2], shape[3], shape[1]});
  c.check(channels_last(conv_layer(c, channels_first(cells), width, kernel, options)));
}

void odd_convolutions(CaseGraph& c) {
  check_both_layouts(c, {2, 3, 9, 11}, 5, {2, 3}, {.stride = {2, 1}, .padding = {1, 0, 2, 3}, .dilation = {1, 2}});
  check_both_layouts(c, {1, 2, 1, 1}, 3, 3, {.padding = 4});
  c.check(conv2d(c.input({1, 3, 6, 5}), c.input({4, 3, 3, 2})));
}

void wide_convolutions(CaseGraph& c) {
  check_both_layouts(c, {2, 32, 13, 12}, 72, 3, {.stride = 2, .padding = 1});
  check_both_layouts(c, {1, 19, 15, 17}, 35, 3, {.padding = 1});
  check_both_layouts(c, {2, 40, 7, 9}, 24, 1, {});
  check_both_layouts(c, {1, 8, 16, 16}, 32, 4, {.stride = 4});
}

void grouped_convolutions(CaseGraph& c) {
  check_both_layouts(c, {2, 6, 7, 8}, 9, 3, {.padding = 1, .groups = 3});
  check_both_layouts(c, {1, 32, 9, 9}, 48, 2, {.groups = 2});
  check_both_layouts(c, {2, 5, 7, 9}, 10, 3, {.stride = 2, .groups = 5});
  check_both_layouts(c, {2, 36, 7, 9}, 36, 3, {.padding = 1, .groups = 36});
  check_both_layouts(c, {1, 7, 11, 6}, 7, 5, {.padding = 3, .dilation = 2, .groups = 7});
}

void fused_convolutions(CaseGraph& c) {
  const Value x = channels_first(c.input({2, 6, 7, 32}));
  const Value inner = leaky_relu(conv_layer(c, leaky_relu(x, 0.1), 32, 3, {.padding = 2, .dilation = 2}), 0.1);
  const Value block = relu(conv_layer(c, inner, 32, {1, 3}, {.padding = {0, 1}}) + x);
  c.check(channels_last(block));
  const Value spread = clamp(conv_layer(c, block, 32, 3, {.stride = 2, .padding = 1, .groups = 32}), 0, 0.5);
  c.check(channels_last(clamp(conv_layer(c, spread, 24, 1, {}), -0.25, 0.25)));
  c.check(conv_layer(c, relu(x), 1, 3, {.padding = 1}));
  c.check(conv_layer(c, c.input({1, 8, 5, 9}), 64, 3, {.padding = 1}) + c.input({1, 64, 5, 9}));
}

/// Lines that start and end on whole vectors, with windows that do not.
void convolutions_of_few_channels(CaseGraph& c) {
  const Value planes = c.input({2, 3, 9, 24}), cells = transpose(c.input({2, 9, 16, 3}), {0, 3, 1, 2});
  c.check(relu(conv_layer(c, planes, 40, 7, {.stride = 2, .padding = 3})));
  c.check(conv2d(planes, c.weight({32, 3, 2, 11}), {.padding = {0, 9, 1, 2}, .dilation = {2, 1}}));
  c.check(conv_layer(c, cells, 32, 7, {.stride = 4, .padding = 3}));
  c.check(conv_layer(c, cells, 32, 3, {.padding = 1}));
  c.check(conv_layer(c, cells, 32, 3, {.padding = 2, .dilation = 2}));
}

void convolutions_of_long_signals(CaseGraph& c) {
  for (const std::int64_t channels : {32, 64}) {
    const Value x = transpose(c.input({2, 75, channels}), 1, 2);
    const Value y = conv1d(leaky_relu(x, 0.1), c.weight({channels, channels, 5}), c.weight({channels}),
                           {.padding = 6, .dilation = 3});
    c.check(transpose(x + y, 1, 2));
  }
}

void wide_transposed_convolutions(CaseGraph& c) {
  const Value planes = c.input({2, 32, 37}), cells = transpose(c.input({2, 37, 32}), 1, 2);
  const Value weight = c.weight({32, 12, 6}), bias = c.weight({12});
  const ConvTranspose1dOptions options{.stride = 3, .padding = {4, 1}, .output_padding = 2};
  c.check(conv_transpose1d(planes, weight, bias, options));
  c.check(transpose(conv_transpose1d(cells, weight, bias, options), 1, 2));
  c.check(relu(conv_transpose1d(planes, c.weight({32, 16, 4}), {.stride = 2, .padding = 1})) + c.input({2, 16, 74}));
  // Planes that are aligned, and longer than a few tiles.
  const Value longer = c.input({2, 16, 104});
  c.check(relu(conv_transpose1d(longer, c.weight({16, 20, 4}), c.weight({20}), {.stride = 2, .padding = 1})));
  c.check(conv_transpose1d(longer, c.weight({16, 4, 16}), {.stride = 8, .padding = 4}));
}

void vision_stem(CaseGraph& c) {
  const Value stem =
      norm_layer(c, channels_last(conv_layer(c, c.input({2, 3, 37, 44}), 32, 7, {.stride = 4, .padding = 3})));
  c.check(channels_last(conv_layer(c, channels_first(norm_layer(c, stem)), 64, 3, {.stride = 2, .padding = 1})));
}

void depthwise_residual_norm(CaseGraph& c) {
  for (const Shape& shape : {Shape{2, 7, 9, 128}, {1, 2, 2, 1024}, {1, 5, 3, 22}}) {
    const std::int64_t width = shape[3];
    const Value x = c.input(shape);
    const Value y = x + channels_last(conv_layer(c, channels_first(x), width, 3, {.padding = 1, .groups = width}));
    c.check(y);
    c.check(norm_layer(c, y));
  }
}

void convolutions_1d(CaseGraph& c) {
  const Value x = c.input({2, 6, 1031});
  c.check(conv1d(x, c.weight({9, 6, 9}), {.padding = 4}));
  c.check(conv1d(x, c.weight({4, 3, 3}), c.input({4}), {.stride = 3, .padding = {0, 5}, .dilation = 4, .groups = 2}));
  c.check(conv1d(c.input({1, 77, 45}), c.weight({55, 77, 2}), {.padding = {0, 1}}));
  c.check(conv1d(c.input({2, 32, 200}), c.weight({48, 32, 5})));
}

void transposed_convolutions(CaseGraph& c) {
  const Value x = c.input({3, 4, 37});
  c.check(conv_transpose1d(x, c.weight({4, 5, 4}), c.input({5}), {.stride = 2, .padding = 1}));
  c.check(conv_transpose1d(x, c.weight({4, 3, 5}), {.stride = 3, .output_padding = 2, .groups = 2}));
  c.check(conv_transpose1d(x, c.input({4, 2, 3}), c.weight({2}), {.stride = 4, .padding = {5, 0}, .dilation = 6}));
  const Value image = c.input({2, 4, 5, 6});
  c.check(conv_transpose2d(image, c.weight({4, 3, 4, 4}), c.input({3}), {.stride = 2, .padding = 1}));
  c.check(conv_transpose2d(image, c.weight({4, 1, 3, 2}), {.stride = {2, 3}, .output_padding = 1, .groups = 4}));
}

void vocoder_upsampling(CaseGraph& c) {
  const Value x = leaky_relu(c.input({2, 64, 75}), 0.1);
  const Value y = conv_transpose1d(x, c.weight({64, 32, 16}), c.input({32}), {.stride = 8, .padding = 4});
  c.check(y);
  c.check(tanh(conv_transpose1d(leaky_relu(y, 0.1), c.weight({32, 16, 4}), {.stride = 2, .padding = 1})));
}

void max_pools(CaseGraph& c) {
  const Value x = c.input({2, 3, 11, 14});
  c.check(max_pool1d(x, 2));
  c.check(max_pool1d(x, 3, {.stride = 2, .padding = 1, .dilation = 2, .ceil_mode = true}));
  c.check(max_pool2d(channels_first(x), {2, 3}, {.stride = {1, 2}, .padding = 1}));
  c.check(channels_last(
      max_pool2d(channels_first(c.input({2, 7, 8, 16})), 3, {.stride = 2, .padding = 1, .ceil_mode = true})));
}

void average_pools(CaseGraph& c) {
  const Value x = c.input({2, 3, 11, 14});
  c.check(avg_pool1d(c.input({2, 3, 7680}), 3840));
  c.check(avg_pool1d(x, 4, {.stride = 3, .padding = 2, .ceil_mode = true}));
  c.check(avg_pool2d(x, 3, {.stride = 2, .padding = 1, .count_include_pad = false}));
}

void u_net_level(CaseGraph& c) {
  const auto block = [&](const Value& x, std::int64_t width, std::int64_t taps) {
    const Value weight = c.weight({width, x.dim(1), taps}), gain = c.weight({width}), bias = c.weight({width});
    const Value y = elu(conv1d(x, weight, bias, {.padding = {(taps - 1) / 2, taps / 2}}));
    return batch_norm(y, bias, abs(gain) + 0.5, gain, bias);
  };
  const Value skip = pad(block(c.input({2, 2, 301}), 6, 9), {1}, {0});
  const Value low = block(max_pool1d(skip, 2), 9, 9);
  const Value up = block(interpolate1d(low, 302, {.mode = Interpolation::nearest, .align_corners = false}), 6, 2);
  c.check(block(concat({skip, up}, 1), 6, 9));
}

}  // namespace

OpCases convolution_cases() {
  return {
      {"conv2d_odd", float_dtypes, Match::rounded, odd_convolutions},
      {"conv2d_wide", f32_and_f16, Match::rounded, wide_convolutions},
      {"conv2d_grouped", f32_and_f16, Match::rounded, grouped_convolutions},
      {"conv2d_fused", f32_and_f16, Match::layers, fused_convolutions},
      {"conv2d_few_channels", f32_and_f16, Match::rounded, convolutions_of_few_channels},
      {"conv1d_long_signals", f32_and_f16, Match::layers, convolutions_of_long_signals},
      {"conv_transpose_wide", f32_and_f16, Match::rounded, wide_transposed_convolutions},
      {"vision_stem", f32_and_f16, Match::layers, vision_stem},
      {"depthwise_residual_norm", f32_and_f16, Match::layers, depthwise_residual_norm},
      {"conv1d", f32_and_f16, Match::rounded, convolutions_1d},
      {"conv_transpose", f32_and_f16, Match::rounded, transposed_convolutions},
      {"vocoder_upsampling", f32_and_f16, Match::layers, vocoder_upsampling},
      {"max_pool", {DType::f32, DType::f16, DType::i8}, Match::exact, max_pools},
      {"avg_pool", f32_and_f16, Match::rounded, average_pools},
      {"u_net_level", f32_and_f16, Match::layers, u_net_level},
  };
}

}  // namespace pumice::test
