#include <array>

#include "ops/cases/layers.h"

namespace pumice::test {
namespace {

/// M, N and K.
using ProductSizes = std::array<std::int64_t, 3>;

/// Each product by a weight, which backends pack, and by an input.
auto products_of_sizes(std::vector<ProductSizes> sizes) {
  return [sizes = std::move(sizes)](CaseGraph& c) {
    for (const auto& [m, n, k] : sizes) {
      const Value x = c.input({m, k});
      c.check(linear(x, c.weight({n, k})));
      c.check(matmul(x, c.input({k, n})));
    }
  };
}

void batched_products(CaseGraph& c) {
  const Value a = c.input({2, 3, 17, 24});
  c.check(matmul(a, c.input({2, 3, 24, 9})));
  c.check(matmul(a, c.input({3, 24, 16})));
  c.check(matmul(c.weight({5, 17}), a));
  c.check(matmul(a, c.input({24})));
  c.check(matmul(c.input({17}), a));
  c.check(matmul(c.input({2, 1, 2, 3, 4}), c.input({3, 1, 4, 5})));
}

void strided_products(CaseGraph& c) {
  const Value a = c.input({40, 72}), b = c.input({40, 72});
  c.check(matmul(transpose(a, 0, 1), b));
  c.check(matmul(a, transpose(b, 0, 1)));
  c.check(matmul(transpose(c.input({128, 136}), 0, 1), c.input({128, 72})));
  c.check(matmul(transpose(crop(a, 1, 0, 69), 0, 1), crop(b, 1, 8, 35)));
  c.check(transpose(matmul(crop(a, 1, 3, 40), b), 0, 1));
  c.check(linear(slice(a, 1, 0, 72, 2), slice(crop(b, 1, 1, 36), 0, -1, 0, -3)));
  c.check(linear(unfold(c.input({2, 100}), 1, 16, 3), c.weight({10, 16})));
}

auto epilogues_over(std::int64_t rows, std::int64_t width) {
  return [=](CaseGraph& c) {
    const Value x = c.input({rows, 48}), residual = c.input({rows, width});
    for (const auto activation : {relu, gelu, sigmoid, silu, tanh}) c.check(activation(dense_layer(c, x, width)));
    c.check(residual + elu(dense_layer(c, x, width), 0.5));
    c.check(relu(residual + dense_layer(c, x, width)));
    c.check(clamp(dense_layer(c, x, width), -0.5, 0.25) + residual);
    const Value scaled = linear(x, c.weight({width, 48})) * 0.25;
    c.check(leaky_relu(scaled + c.weight({width}), 0.1));
    c.check(dense_layer(c, x, width) * 0.5 + transpose(c.input({width, rows}), 0, 1));
    c.check(cast(dense_layer(c, x, width), DType::f32));
    const Value shared = dense_layer(c, x, width);
    c.check(shared);
    c.check(relu(shared) + shared);
  };
}

/// A post-norm block: the norm feeds sibling products and a residual.
auto transformer_rows(std::int64_t rows, std::int64_t width) {
  return [=](CaseGraph& c) {
    const Value x = norm_layer(c, c.input({rows, width}));
    for (int sibling = 0; sibling < 3; ++sibling) c.check(dense_layer(c, x, width));
    const Value y = norm_layer(c, x + dense_layer(c, gelu(dense_layer(c, x, 2 * width)), width));
    c.check(dense_layer(c, y, 301));
  };
}

/// Enough rows for a GPU to keep the hidden ones in registers.
void narrow_mlp(CaseGraph& c) {
  const Value x = c.input({8707, 32});
  c.check(x + dense_layer(c, gelu(dense_layer(c, x, 128)), 32));
}

/// Products of rank 8 and 16, and the factors' gradients, whose operands are all transposed.
void low_rank_adapter(CaseGraph& c) {
  const Value x = c.input({70, 136}), hidden = c.input({70, 8});
  c.check(x + dense_layer(c, hidden, 136));
  c.check(matmul(c.input({2, 37, 16}), c.input({2, 16, 24})));
  c.check(matmul(transpose(hidden, 0, 1), x));
}

}  // namespace

OpCases matrix_cases() {
  return {
      {"matmul_small", float_dtypes, Match::rounded,
       products_of_sizes({{1, 1, 1}, {3, 5, 7}, {17, 1, 33}, {33, 18, 1}})},
      {"matmul_few_rows", f32_and_f16, Match::rounded,
       products_of_sizes({{1, 1031, 256}, {2, 96, 3072}, {3, 130, 771}, {8, 64, 128}, {12, 77, 200}})},
      {"matmul_tiles", f32_and_f16, Match::rounded, products_of_sizes({{32, 64, 64}, {128, 256, 64}, {264, 136, 72}})},
      {"matmul_ragged_tiles", f32_and_f16, Match::rounded, products_of_sizes({{131, 133, 67}, {1031, 9, 20}})},
      {"low_rank_adapter", f32_and_f16, Match::layers, low_rank_adapter},
      {"matmul_deep", f32_and_f16, Match::rounded, products_of_sizes({{32, 32, 4104}, {40, 19, 2051}})},
      {"matmul_batched", f32_and_f16, Match::rounded, batched_products},
      {"matmul_strided", f32_and_f16, Match::rounded, strided_products},
      {"epilogues_few_rows", f32_and_f16, Match::layers, epilogues_over(3, 37)},
      {"epilogues_tiles", f32_and_f16, Match::layers, epilogues_over(70, 72)},
      {"transformer_one_row", f32_and_f16, Match::layers, transformer_rows(1, 128)},
      {"transformer_few_rows", f32_and_f16, Match::layers, transformer_rows(6, 52)},
      {"transformer_dozens_of_rows", {DType::f16}, Match::layers, transformer_rows(45, 200)},
      {"narrow_mlp", {DType::f16}, Match::layers, narrow_mlp},
      {"transformer_many_rows", f32_and_f16, Match::layers, transformer_rows(75, 64)},
  };
}

}  // namespace pumice::test
