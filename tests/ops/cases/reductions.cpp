// Reductions, and the softmaxes and norms that are built on them.

#include <cmath>

#include "ops/harness.h"

namespace pumice::test {
namespace {

void sums(CaseGraph& c) {
  const Value x = c.input({3, 5, 37});
  c.check(sum(x, -1));
  c.check(sum(x, 0, true));
  c.check(mean(x, {0, 2}));
  c.check(sum(abs(x)));
}

void products(CaseGraph& c) {
  const Value x = c.input({5, 7}, is_float(c.dtype()) ? Range{0.5, 1.5} : Range{-50, 50});
  c.check(product(x, 1));
  c.check(product(x, 0));
}

void extremes(CaseGraph& c) {
  const Value x = c.input({3, 5, 37});
  c.check(max(x, -1));
  c.check(min(x, {0, 1}, true));
  c.check(argmax(x, 2));
  c.check(argmin(x, 1));
}

void long_reductions(CaseGraph& c) {
  const Value x = c.input({2, 70001}, {0, 0.5});
  c.check(sum(x, 1));
  c.check(max(x, 1));
  c.check(argmax(round(x * 200), 1));
  c.check(mean(c.input({2, 2303, 36}), 1));
  c.check(sum(c.input({70001, 3}), 1));
}

void extremes_of_nan(CaseGraph& c) {
  const Value x = reshape(
      c.numbers({1, NAN, 5, NAN, -INFINITY, -INFINITY, -INFINITY, -INFINITY, 2, INFINITY, INFINITY, 0}), {3, 4});
  for (const Value& rows : {x, concat({broadcast_to(crop(x, 1, 0, 1), {3, 999}), x}, 1)}) {
    c.check(max(rows, 1));
    c.check(min(rows, 1));
    c.check(argmax(rows, 1));
    c.check(argmin(rows, 1));
  }
}

void softmaxes(CaseGraph& c) {
  for (const Shape& shape : {Shape{7, 1}, {67, 5}, {5, 144}, {3, 1001}, {2, 20003}}) {
    c.check(softmax(c.input(shape, {-2, 2})));
  }
  const Value x = c.input({3, 5, 33}, {-5, 5});
  c.check(softmax(x, 1));
  c.check(log_softmax(x));
}

void masked_softmax(CaseGraph& c) {
  const Value x = c.input({4, 300}, {990, 1000});
  const Value masked = select(less(iota(c.graph(), DType::i32, 300), c.indices({4, 1}, {200, 299})), -INFINITY, x);
  c.check(softmax(masked));
  c.check(log_softmax(masked));
}

void layer_norms(CaseGraph& c) {
  for (const Shape& shape : {Shape{3, 1}, {67, 7}, {2, 9, 128}, {5, 771}, {3, 2048}, {2, 20003}}) {
    const Value gain = c.weight({shape.back()});
    c.check(layer_norm(c.input(shape), gain, c.weight({shape.back()})));
  }
  c.check(layer_norm(transpose(c.input({33, 6}), 0, 1), {.epsilon = 0.1}));
  c.check(layer_norm(c.input({4, 12}), c.input({12}), {}));
}

/// E[x^2] - E[x]^2 would lose the variance here, and f16 squares would overflow.
void layer_norm_far_from_zero(CaseGraph& c) {
  c.check(layer_norm(c.input({5, 768}, {290, 310})));
  c.check(layer_norm(c.input({5, 768}, {-30000, 30000})));
}

void channel_norms(CaseGraph& c) {
  const Value x = c.input({2, 6, 5, 7}, {-1, 3});
  const Value gain = c.weight({6}), bias = c.weight({6}), centre = c.weight({6});
  c.check(batch_norm(x, centre, abs(gain) + 0.5, gain, bias, {.epsilon = 1e-3}));
  c.check(batch_norm(x, centre, c.input({6}, {0.5, 2}), {}, {}));
  c.check(group_norm(x, 3, gain, bias));
  c.check(silu(group_norm(c.input({1, 4, 3001}), 2)));
  c.check(instance_norm(x, gain, bias));
}

}  // namespace

OpCases reduction_cases() {
  return {
      {"sum", {DType::f32, DType::f16, DType::bf16, DType::i32, DType::i64, DType::u8}, Match::rounded, sums},
      {"product", {DType::f32, DType::f16, DType::i32, DType::i64}, Match::rounded, products},
      {"extremes", every_dtype, Match::exact, extremes},
      {"long_reductions", f32_and_f16, Match::rounded, long_reductions},
      {"extremes_of_nan", f32_and_f16, Match::exact, extremes_of_nan},
      {"softmax", float_dtypes, Match::rounded, softmaxes},
      {"masked_softmax", f32_and_f16, Match::rounded, masked_softmax},
      {"layer_norm", float_dtypes, Match::rounded, layer_norms},
      {"layer_norm_far_from_zero", f32_and_f16, Match::rounded, layer_norm_far_from_zero},
      {"channel_norms", f32_and_f16, Match::rounded, channel_norms},
  };
}

}  // namespace pumice::test
