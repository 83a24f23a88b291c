// The CPU's backward kernels, at sizes that cross their blocks. The reference backend runs their decompositions.

#include <pumice/train.h>

#include "cpu/targets.h"

namespace pumice::cpu {
namespace {

void output_gradients(NoiseGraph& g, const Value& y, const std::vector<Value>& values) {
  const Value loss = sum(cast(y * g.input(y.shape(), y.dtype()), DType::f32));
  for (const Value& gradient : gradients(loss, values)) g.output(gradient);
}

void expect_kernel(const NoiseGraph& g, const std::string& name, double tolerance = 4e-6) {
  EXPECT_NE(g.compile_for(Device::open("cpu")).plan().find(name), std::string::npos);
  expect_right_on_every_target(g, tolerance);
}

TEST(CpuBackward, Attention) {
  NoiseGraph g;
  const auto add = [&](const Shape& queries, Index keys, Index value_width, const AttentionOptions& options) {
    const Value q = g.input(queries), k = g.input({queries[0], queries[1], keys, queries[3]});
    const Value v = g.input({queries[0], queries[1], keys, value_width});
    output_gradients(g, attention(q, k, v, options), {q, k, v});
  };
  const Value lengths = g.input(Tensor({2}, std::vector<std::int32_t>{17, 99}));
  add({2, 2, 70, 9}, 41, 20, {.key_lengths = lengths});
  add({1, 1, 67, 70}, 80, 3, {.causal = true});
  add({2, 1, 19, 300}, 21, 5, {.causal = true, .key_lengths = lengths});
  add({1, 2, 32, 7}, 16, 260, {});

  const Value cells = g.input({1, 301, 3, 2, 10});
  const std::vector<Value> qkv = split(transpose(cells, {0, 2, 3, 4, 1}), {1, 1, 1}, 1);
  const Value mixed = attention(squeeze(qkv[0], 1), squeeze(qkv[1], 1), squeeze(qkv[2], 1));
  output_gradients(g, transpose(mixed, {0, 3, 1, 2}), {cells});
  expect_kernel(g, "attention_backward");
}

TEST(CpuBackward, ProductsReadTransposedOperandsInPlace) {
  NoiseGraph g;
  const Value x = g.input({530, 21}), w = g.input({70, 21}), dy = g.input({530, 70});
  g.output(matmul(transpose(dy, 0, 1), x));
  g.output(matmul(dy, w));
  EXPECT_EQ(g.compile_for(Device::open("cpu")).counts().dispatches, 2);
  expect_right_on_every_target(g);
}

TEST(CpuBackward, Filters) {
  NoiseGraph g;
  const auto add = [&](const Value& x, const Shape& filters, const Conv2dOptions& options) {
    const Value w = g.input(filters);
    output_gradients(g, conv2d(x, w, options), {w});
  };
  add(g.input({2, 3, 23, 31}), {5, 3, 3, 4}, {.padding = {1, 5, 0, 2}, .dilation = {2, 1}});
  add(g.input({1, 50, 5, 6}), {262, 25, 3, 3}, {.stride = 2, .padding = 1, .groups = 2});
  add(transpose(g.input({2, 9, 11, 6}), {0, 3, 1, 2}), {6, 1, 3, 3}, {.padding = 1, .groups = 6});
  add(g.input({1, 2, 1, 1300}), {3, 2, 1, 200}, {.stride = {1, 3}, .padding = {0, 7}});
  expect_kernel(g, "filter gradient");
}

TEST(CpuBackward, LayerNorm) {
  NoiseGraph g;
  for (const Index width : {3, 16, 131}) {
    const Value x = g.input({4, width}), other = g.input({width, 2});
    output_gradients(g, layer_norm(x, g.weight({width}), g.weight({width})), {x});
    output_gradients(g, layer_norm(transpose(other, 0, 1) + 3), {other});
  }
  expect_kernel(g, "layer_norm_backward", 2e-5);
}

TEST(CpuBackward, EveryKernelReadsAndWritesHalves) {
  NoiseGraph g;
  const auto x = [&](const Shape& shape) { return g.input(shape, DType::f16); };
  for (const Index width : {9, 260}) {
    const Value q = x({1, 2, 20, width}), k = x(q.shape()), v = x(q.shape());
    output_gradients(g, attention(q, k, v), {q, k, v});
  }
  const Value w = x({7, 3, 3}), rows = x({3, 50});
  output_gradients(g, conv1d(x({1, 3, 200}), w), {w});
  output_gradients(g, layer_norm(rows), {rows});
  output_gradients(g, softmax_cross_entropy(rows, softmax(x({3, 50}))), {rows});
  expect_kernel(g, "softmax_cross_entropy_backward", 2e-3);
}

}  // namespace
}  // namespace pumice::cpu
