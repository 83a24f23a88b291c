#include <algorithm>
#include <cmath>

#include <pumice/train.h>

#include "ops/cases/layers.h"
#include "ops/decoding.h"

namespace pumice::test {
namespace {

struct AttentionSizes {
  std::int64_t batch, heads, queries, keys, width, value_width;
};

auto attention_of_sizes(std::vector<AttentionSizes> sizes, bool causal = false) {
  return [sizes = std::move(sizes), causal](CaseGraph& c) {
    for (const auto& [batch, heads, queries, keys, width, value_width] : sizes) {
      const Value q = c.input({batch, heads, queries, width}, {-3, 3}), k = c.input({batch, heads, keys, width});
      c.check(attention(q, k, c.input({batch, heads, keys, value_width}), {.causal = causal}));
    }
  };
}

/// [B, H, L, D], with NaN from entry lengths[b] on.
Value nan_padded(CaseGraph& c, const Shape& shape, const std::vector<std::int32_t>& lengths) {
  Tensor tensor = c.random(DType::f32, shape, {-1, 1});
  float* row = tensor.mutable_values<float>().data();
  for (std::int64_t i = 0; i < shape[0] * shape[1] * shape[2]; ++i, row += shape[3]) {
    if (i % shape[2] >= std::max(lengths[i / (shape[1] * shape[2])], 1)) std::fill_n(row, shape[3], NAN);
  }
  return c.input(tensor.to(c.dtype()));
}

void attention_with_key_lengths(CaseGraph& c) {
  const std::vector<std::int32_t> lengths{590, 0, 65, 9999};
  const Value key_lengths = c.input(Tensor({4}, lengths));
  for (const std::int64_t width : {64, 10}) {
    const Value k = nan_padded(c, {4, 1, 640, width}, lengths), v = nan_padded(c, {4, 1, 640, width}, lengths);
    for (const std::int64_t queries : {1, 3, 35}) {
      c.check(attention(c.input({4, 1, queries, width}, {-3, 3}), k, v, {.key_lengths = key_lengths}));
    }
    c.check(attention(c.input({4, 1, 70, width}), k, v, {.scale = 0.3, .causal = true, .key_lengths = key_lengths}));
  }
}

/// The first query sees no key, and the second only keys with the lowest float.
void masked_attention(CaseGraph& c) {
  Tensor mask = c.random(DType::f32, {2, 1, 37, 70}, {-2, 2});
  const std::span<float> entries = mask.mutable_values<float>();
  std::fill_n(entries.begin(), 70, -INFINITY);
  std::fill_n(entries.begin() + 70, 70, -3.4e38F);
  std::fill_n(entries.begin() + 140, 66, -INFINITY);
  const Value q = c.input({2, 2, 37, 32}, {-3, 3}), k = c.input({2, 2, 70, 32}), v = c.input({2, 2, 70, 32});
  c.check(attention(q * 0.5, k * 3, v, {.mask = c.input(mask)}));
  c.check(
      attention(q, k, v, {.key_lengths = c.input(Tensor({2}, std::vector{65, 3})), .mask = greater(c.input({70}), 0)}));
}

/// The scores pass f16's range before they are scaled, and exp's afterwards.
void attention_with_large_scores(CaseGraph& c) {
  const Value k = round(c.input({1, 2, 70, 64}, {-3, 3})) * 32;
  c.check(attention(k, k, c.input({1, 2, 70, 64})));
}

Value split_heads(const Value& x, std::int64_t heads) {
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, -1}), 1, 2);
}

Value join_heads(const Value& x) { return reshape(transpose(x, 1, 2), {x.dim(0), x.dim(2), -1}); }

/// q, k and v [B, H, L, D] from one projection of x [B, L, H D].
std::vector<Value> projected_heads(CaseGraph& c, const Value& x, std::int64_t heads) {
  const std::int64_t width = x.dim(2);
  std::vector<Value> parts = split(dense_layer(c, x, 3 * width), {width, width, width}, 2);
  for (Value& part : parts) part = split_heads(part, heads);
  return parts;
}

/// Over 12 x 12 windows of a grid that is padded to fit them.
auto window_attention_over(Shape grid) {
  return [grid = std::move(grid)](CaseGraph& c) {
    const std::int64_t batch = grid[0], rows = (grid[1] + 11) / 12, columns = (grid[2] + 11) / 12, width = grid[3];
    const Value x = c.input(grid);
    const Value padded = pad(norm_layer(c, x), {0, 0, 0}, {rows * 12 - grid[1], columns * 12 - grid[2], 0});
    const Value windows =
        reshape(transpose(reshape(padded, {batch, rows, 12, columns, 12, width}), 2, 3), {-1, 144, width});
    const std::vector<Value> qkv = projected_heads(c, windows, width / 32);
    const Value mixed = dense_layer(c, join_heads(attention(qkv[0], qkv[1], qkv[2])), width);
    const Value cells = reshape(transpose(reshape(mixed, {batch, rows, columns, 12, 12, width}), 2, 3), padded.shape());
    c.check(x + crop(crop(cells, 1, 0, grid[1]), 2, 0, grid[2]));
  };
}

void check_gradients(CaseGraph& c, const Value& y, const std::vector<Value>& values) {
  const Value loss = sum(reshape(cast(y * c.input(y.shape()), DType::f32), {-1}), 0);
  for (const Value& gradient : gradients(loss, values)) c.check(gradient);
}

void attention_backward(CaseGraph& c) {
  const std::vector<std::int32_t> lengths{67, 40};
  const Value q = c.input({2, 1, 37, 64}, {-3, 3});
  const Value k = nan_padded(c, {2, 1, 131, 64}, lengths), v = nan_padded(c, {2, 1, 131, 64}, lengths);
  check_gradients(c, attention(q, k, v, {.key_lengths = c.input(Tensor({2}, lengths))}), {q, k, v});
}

void causal_attention_backward(CaseGraph& c) {
  const Value q = c.input({1, 70, 32}, {-3, 3}), k = c.input({1, 75, 32}), v = c.input(k.shape());
  const Value y = attention(split_heads(q, 2), split_heads(k, 2), split_heads(v, 2), {.causal = true});
  check_gradients(c, join_heads(y), {q, k, v});
}

void window_attention_backward(CaseGraph& c) {
  const Value x = c.input({2, 12, 2, 12, 96});
  const std::vector<Value> qkv = split(reshape(transpose(x, 1, 2), {4, 1, 144, 96}), {32, 32, 32}, 3);
  check_gradients(c, transpose(reshape(attention(qkv[0], qkv[1], qkv[2]), {2, 2, 12, 12, 32}), 1, 2), {x});
}

void norm_backward(CaseGraph& c) {
  const Value x = c.input({5, 768}, {1, 3}), odd = c.input({3, 2, 13});
  check_gradients(c, norm_layer(c, x), {x});
  check_gradients(c, layer_norm(odd), {odd});
}

/// Channels attend to channels, so the scores sum over every cell.
auto channel_attention_over(Shape cells) {
  return [cells = std::move(cells)](CaseGraph& c) {
    const Value x = c.input(cells);
    std::vector<Value> qkv = projected_heads(c, x, cells[2] / 32);
    for (Value& part : qkv) part = transpose(part, 2, 3);
    // Unbiased queries keep the softmax from saturating, where rounding would decide the answer.
    const Value mixed =
        attention(transpose(split_heads(x, cells[2] / 32), 2, 3), qkv[1], qkv[2], {.scale = 0.1 / std::sqrt(cells[1])});
    c.check(x + dense_layer(c, join_heads(transpose(mixed, 2, 3)), cells[2]));
  };
}

/// Three beams of each of two searches read their search's keys.
void cross_attention_step(CaseGraph& c) {
  const Value x = norm_layer(c, c.input({2, 3, 128}));
  const Value k = c.input({2, 2, 640, 64}), v = c.input({2, 2, 640, 64});
  const Value q = split_heads(dense_layer(c, x, 128), 2);
  c.check(x + dense_layer(c, join_heads(attention(q, k, v, {.key_lengths = c.indices({2}, {577, 640})})), 128));
}

auto cached_attention_at(std::int64_t position, std::int64_t capacity, std::int64_t width) {
  return [=](CaseGraph& c) {
    const std::int64_t rows = 3, heads = 2;
    const Value x = norm_layer(c, c.input({rows, heads * width}));
    const auto project = [&] { return reshape(dense_layer(c, x, heads * width), {rows, heads, width}); };
    const Value q = project(), k = project(), v = project();
    const Value keys = c.state(c.random({rows, heads, capacity, width})), values = c.state(c.random(keys.shape()));
    const Value at = c.state(Tensor({rows}, std::vector<std::int32_t>(rows, position)));
    const auto step = ops::cached_attention(q, k, v, keys, values, at, c.indices({rows, capacity}, {-1, 3}), 0.125);
    c.graph().update(keys, step.keys);
    c.graph().update(values, step.values);
    c.graph().update(at, at + 1);
    c.check(step.out);
  };
}

}  // namespace

OpCases attention_cases() {
  return {
      {"attention_odd", float_dtypes, Match::rounded,
       attention_of_sizes({{1, 1, 1, 1, 1, 1}, {2, 3, 5, 7, 9, 11}, {1, 2, 37, 131, 20, 6}, {1, 1, 9, 20, 300, 260}})},
      {"attention_tiles", f32_and_f16, Match::rounded,
       attention_of_sizes({{2, 2, 144, 144, 32, 32}, {1, 2, 131, 197, 64, 64}, {1, 1, 70, 66, 128, 128}})},
      {"attention_few_queries", f32_and_f16, Match::rounded,
       attention_of_sizes({{2, 3, 1, 590, 64, 64}, {1, 2, 3, 2051, 64, 64}, {1, 2, 8, 33, 32, 32}})},
      {"attention_causal", f32_and_f16, Match::rounded,
       attention_of_sizes({{2, 2, 131, 131, 64, 64}, {1, 2, 3, 300, 64, 64}, {1, 1, 19, 7, 5, 3}}, true)},
      {"attention_key_lengths", f32_and_f16, Match::rounded, attention_with_key_lengths},
      {"attention_masked", f32_and_f16, Match::layers, masked_attention},
      {"attention_large_scores", f32_and_f16, Match::rounded, attention_with_large_scores},
      {"attention_backward", {DType::f16}, Match::layers, attention_backward},
      {"attention_backward_causal", f32_and_f16, Match::layers, causal_attention_backward},
      {"attention_backward_windows", {DType::f16}, Match::layers, window_attention_backward},
      {"layer_norm_backward", f32_and_f16, Match::layers, norm_backward},
      {"window_attention", f32_and_f16, Match::layers, window_attention_over({2, 24, 24, 32})},
      {"window_attention_padded", f32_and_f16, Match::layers, window_attention_over({1, 16, 13, 64})},
      {"channel_attention", f32_and_f16, Match::layers, channel_attention_over({1, 2304, 64})},
      {"channel_attention_odd", f32_and_f16, Match::layers, channel_attention_over({2, 35, 64})},
      {"cross_attention_step", f32_and_f16, Match::layers, cross_attention_step},
      {"cached_attention_first", f32_and_f16, Match::layers, cached_attention_at(0, 9, 10)},
      {"cached_attention_late", f32_and_f16, Match::layers, cached_attention_at(299, 300, 64)},
  };
}

}  // namespace pumice::test
