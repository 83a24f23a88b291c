#include <limits>

#include "ops/harness.h"

namespace pumice::test {
namespace {

constexpr float infinite = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

void unary_floats(CaseGraph& c) {
  const Value x = c.input({3, 67}, {-6, 6}), positive = c.input({3, 67}, {0.01, 50});
  for (const auto op : {negate, abs, floor, ceil, round, exp, sin, cos, tanh, erf}) c.check(op(x));
  for (const auto op : {sqrt, rsqrt, log}) c.check(op(positive));
}

void binary_floats(CaseGraph& c) {
  const Value a = c.input({3, 67}, {-4, 4}), b = c.input({3, 67}, {0.5, 3});
  for (const auto op : {add, subtract, multiply, divide, remainder, minimum, maximum}) c.check(op(a, b));
  c.check(power(b, a));
}

void activations(CaseGraph& c) {
  const Value x = c.input({5, 41}, {-8, 8});
  for (const auto op : {relu, gelu, gelu_tanh, sigmoid, silu, softplus}) c.check(op(x));
  c.check(elu(x, 0.7));
  c.check(leaky_relu(x, 0.2));
}

void saturation(CaseGraph& c) {
  const Value x = c.numbers({-60000, -200, -90, -20, 0, 20, 90, 200, 60000, not_a_number});
  for (const auto op : {tanh, erf, sigmoid, relu, gelu, gelu_tanh, silu, softplus}) c.check(minimum(op(x), 2));
  c.check(minimum(elu(x), 2));
}

void special_values(CaseGraph& c) {
  const Value x = c.numbers({-infinite, -1, 0, 1, infinite, not_a_number});
  const Value column = unsqueeze(x, 1);
  for (const auto op : {exp, log, sqrt, tanh, erf, floor, round, sigmoid}) c.check(op(x));
  for (const auto op : {minimum, maximum, divide, equal, less, greater_equal}) c.check(op(column, x));
  c.check(power(unsqueeze(c.numbers({-2, -1, 0, 1, 0.5, not_a_number}), 1), c.numbers({-3, -2, 0, 0.5, 1, 2, 3})));
  c.check(remainder(unsqueeze(c.numbers({-7, -6, 0, 6, 7.5}), 1), c.numbers({-3, 0, 3, infinite})));
}

void rounding_ties(CaseGraph& c) {
  const Value x = c.numbers({-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 3.5, 0.49951171875, 1024});
  for (const auto op : {round, floor, ceil}) c.check(op(x));
}

void integer_arithmetic(CaseGraph& c) {
  const Value a = c.input({3, 67}), b = c.input({3, 67}, {-9, 9});
  for (const auto op : {add, subtract, multiply, divide, remainder, minimum, maximum}) c.check(op(a, b));
  c.check(abs(a));
  c.check(relu(-a) * b / 3);
}

void wide_integers(CaseGraph& c) {
  const double limit = c.dtype() == DType::i32 ? 0x1p31 : 0x1p62;
  const Value a = c.input({131}, {-limit, limit - 1}), b = c.input({131}, {-limit, limit - 1});
  const Value divisor = c.input({131}, {-limit / 4096, limit / 4096});
  c.check(a * b + a - b);
  c.check(a / divisor);
  c.check(remainder(a, divisor));
  c.check(select(less(a, b), abs(a), maximum(a, -b)));
  const Value lowest = c.numbers({-infinite, -infinite, -infinite});
  c.check(lowest / c.numbers({-1, 0, 1}) + remainder(lowest, c.numbers({-1, 0, 7})));
}

void comparisons(CaseGraph& c) {
  const DType dtype = c.dtype();
  const Value a = c.input(c.random(DType::i32, {7, 1}, {-2, 2}).to(dtype));
  const Value b = c.input(c.random(DType::i32, {19}, {-2, 2}).to(dtype));
  c.check(equal(a, b));
  c.check(less_equal(a, b));
  c.check(select(greater(a, b), c.input({7, 19}), a));
}

void logic(CaseGraph& c) {
  const Value a = c.input({5, 13}), b = c.input({13});
  for (const auto op : {logical_and, logical_or, logical_xor}) c.check(op(a, b));
  c.check(select(logical_not(a), 2, -3));
}

void casts(CaseGraph& c) {
  const Value x = c.dtype() == DType::boolean ? c.input({3, 23}) : c.input({3, 23}, {-300, 300});
  for (const DType dtype : every_dtype) c.check(cast(x, dtype));
}

void casts_at_the_limits(CaseGraph& c) {
  const Value x = c.numbers({-infinite, -3e9, -0.9F, 0, 1e-7F, 3e-5F, 1 + 0x1p-11F, 1 + 0x3p-11F, 1 + 0x1p-8F, 65519,
                             65520, 3e9, 1e19F, infinite, not_a_number});
  for (const DType dtype : every_dtype) c.check(cast(x, dtype));
  c.check(cast(cast(x, DType::f16), DType::f32));
  c.check(cast(c.indices({33}, {-1e15, 1e15}, DType::i64), DType::i32));
}

void broadcasting(CaseGraph& c) {
  const Value x = c.input({2, 3, 5, 8});
  c.check(x + c.input({3, 1, 1}));
  c.check(c.input({2, 1, 5, 1}) * c.input({3, 1, 8}));
  c.check(transpose(x, 1, 3) - c.input(Shape{}));
  c.check(slice(x, 3, 1, 8, 2) + slice(x, 3, -1, 0, -2));
  c.check(2 / (3 - x));
}

void long_chain(CaseGraph& c) {
  Value x = c.input({7, 33});
  for (int i = 0; i < 9; ++i) x = tanh(x * 0.5 + c.input({i % 2 == 0 ? 1 : 7, 33}));
  c.check(x);
}

void shared_intermediates(CaseGraph& c) {
  const Value x = c.input({64, 260});
  const Value gate = sigmoid(x);
  c.check(gate);
  c.check(clamp(gate * x - gate, -0.6, c.input({260})));
}

}  // namespace

OpCases elementwise_cases() {
  return {
      {"unary", float_dtypes, Match::rounded, unary_floats},
      {"binary", float_dtypes, Match::rounded, binary_floats},
      {"activations", f32_and_f16, Match::rounded, activations},
      {"saturation", {DType::f32}, Match::rounded, saturation},
      {"special_values", f32_and_f16, Match::rounded, special_values},
      {"rounding_ties", f32_and_f16, Match::exact, rounding_ties},
      {"integer_arithmetic", integer_dtypes, Match::exact, integer_arithmetic},
      {"wide_integers", {DType::i32, DType::i64}, Match::exact, wide_integers},
      {"comparisons", every_dtype, Match::exact, comparisons},
      {"logic", {DType::boolean}, Match::exact, logic},
      {"cast", every_dtype, Match::exact, casts},
      {"cast_at_the_limits", {DType::f32}, Match::exact, casts_at_the_limits},
      {"broadcasting", f32_and_f16, Match::rounded, broadcasting},
      {"long_chain", f32_and_f16, Match::rounded, long_chain},
      {"shared_intermediates", f32_and_f16, Match::rounded, shared_intermediates},
  };
}

}  // namespace pumice::test
