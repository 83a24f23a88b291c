#include <pumice/array_ops.h>

#include <numbers>

#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

template <Value (*Op)(const Operand&, const Operand&)>
Values variadic(Call& call) {
  const Values operands = call.all_inputs();
  Value result = operands[0];
  for (std::size_t i = 1; i < operands.size(); ++i) result = Op(result, operands[i]);
  return {result};
}

Values convert_mean(Call& call) {
  const ir::KeepF32 keep(call.graph());
  return {variadic<add>(call)[0] / static_cast<double>(call.all_inputs().size())};
}

Values convert_abs(Call& call) { return {call.is_uint64(0) ? call.input(0) : abs(call.input(0))}; }

Values convert_div(Call& call) {
  return call.is_uint64(0) ? Values{unsigned_quotient(call.input(0), call.input(1))} : binary<divide>(call);
}

Values convert_mod(Call& call) {
  const Value divisor = call.input(1);
  const bool has_dividends_sign = call.flag("fmod");
  if (call.is_uint64(0)) return {unsigned_remainder(call.input(0), divisor)};
  const Value rest = remainder(call.input(0), divisor);
  if (has_dividends_sign) return {rest};
  const Value signs_differ = logical_and(not_equal(rest, 0), logical_xor(less(rest, 0), less(divisor, 0)));
  return {select(signs_differ, rest + divisor, rest)};
}

/// Exact where a float's `pow` is not: squares and multiplies, one bit of the exponent at a time.
Value integer_power(const Value& base, const Value& exponent) {
  // Past 63 only the bases 0, 1 and -1 have a power that fits, and below 0 only those have one that is not 0.
  // For them the exponent's parity is all that matters.
  constexpr int exponent_bits = 6;
  const Value is_negative = less(exponent, 0);
  const Value same_parity = abs(remainder(exponent, 2)) + 2;
  Value bits = cast(select(logical_or(is_negative, greater(exponent, 63)), same_parity, exponent), base.dtype());
  Value square = base;
  Value result = full(base.graph(), base.dtype(), {}, 1);
  for (int bit = 0; bit < exponent_bits; ++bit) {
    result = select(equal(remainder(bits, 2), 1), result * square, result);
    square = square * square;
    bits = bits / 2;
  }
  return select(logical_and(is_negative, not_equal(abs(base), 1)), 0, result);
}

Values convert_pow(Call& call) {
  const Value base = call.input(0);
  const Value exponent = call.input(1);
  if (exponent.type().elements() == 1 && exponent.rank() <= base.rank() && call.is_constant(1)) {
    if (call.known_number(1) == 2) return {base * base};
    if (call.known_number(1) == 3) return {base * base * base};
  }
  if (!is_float(base.dtype()) && !is_float(exponent.dtype())) return {integer_power(base, exponent)};
  const auto real = [&](int index) { return converted(call.typed_input(index), ElementType::float32); };
  const Value approximate = cast(power(real(0), real(1)), base.dtype());
  if (is_float(base.dtype())) return {approximate};
  return {select(equal(floor(exponent), exponent), integer_power(base, cast(exponent, DType::i32)), approximate)};
}

Values convert_clip(Call& call) {
  Value x = call.input(0);
  if (call.opset() < 11) {
    constexpr float largest = std::numeric_limits<float>::max();
    return {clamp(float_input(call, 0), call.real("min", -largest), call.real("max", largest))};
  }
  if (call.has_input(1)) x = maximum(x, as_scalar(call.input(1)));
  if (call.has_input(2)) x = minimum(x, as_scalar(call.input(2)));
  return {x};
}

Values convert_sign(Call& call) {
  const Value x = call.input(0);
  if (x.dtype() == DType::u8 || call.is_uint64(0)) return {cast(not_equal(x, 0), x.dtype())};
  return {select(less(x, 0), -1, select(greater(x, 0), 1, x))};
}

Value reciprocal_of(const Value& x) { return 1 / x; }
Value tangent_of(const Value& x) { return sin(x) / cos(x); }

/// Halving the exponent keeps the factors finite wherever the result is.
Value cosh_of(const Value& x) {
  const Value root = exp(abs(x) * 0.5);
  return 0.5 * root * root + 0.5 / root / root;
}

/// A difference of exponentials would lose small values.
Value sinh_of(const Value& x) { return tanh(x) * cosh_of(x); }

/// Near 0 the logarithms of these two would lose digits, so series take over.
Value asinh_of(const Value& input) {
  const ir::KeepF32 keep(input.graph());
  const Value x = cast(input, DType::f32), square = x * x, size = abs(x);
  const Value series = x * (1 + square * (-1.0 / 6 + square * (3.0 / 40 - square * (15.0 / 336))));
  const Value magnitude = select(less(size, 1e9), log(size + sqrt(square + 1)), log(size) + std::numbers::ln2);
  return cast(select(less(size, 0.2), series, select(less(x, 0), -magnitude, magnitude)), input.dtype());
}

Value atanh_of(const Value& input) {
  const ir::KeepF32 keep(input.graph());
  const Value x = cast(input, DType::f32), square = x * x;
  const Value series = x * (1 + square * (1.0 / 3 + square * (1.0 / 5 + square * (1.0 / 7))));
  return cast(select(less(abs(x), 0.2), series, 0.5 * log((1 + x) / (1 - x))), input.dtype());
}

Value acosh_of(const Value& x) { return asinh_of(sqrt(x - 1) * sqrt(x + 1)); }

/// Saturation and rounding apply to the 8-bit floats alone.
Values cast_input(Call& call, ElementType type) {
  call.ignore("saturate");
  call.ignore("round_mode");
  return call.returning({{converted(call.typed_input(0), type), type}});
}

Values convert_cast(Call& call) {
  return cast_input(call, require_element_type(call.require<std::int64_t>("to"), "the result"));
}
Values convert_cast_like(Call& call) { return cast_input(call, call.typed_input(1).type); }

}  // namespace

Converters arithmetic_converters() {
  return {{"Abs", convert_abs},
          {"Acos", unary<acos>},
          {"Acosh", unary<acosh_of>},
          {"Add", binary<add>},
          {"Asin", unary<asin>},
          {"Asinh", unary<asinh_of>},
          {"Atan", unary<atan>},
          {"Atanh", unary<atanh_of>},
          {"Cast", convert_cast},
          {"CastLike", convert_cast_like},
          {"Ceil", unary<ceil>},
          {"Clip", convert_clip},
          {"Cos", unary<cos>},
          {"Cosh", unary<cosh_of>},
          {"Div", convert_div},
          {"Erf", unary<erf>},
          {"Exp", unary<exp>},
          {"Floor", unary<floor>},
          {"Log", unary<log>},
          {"Max", variadic<maximum>},
          {"Mean", convert_mean},
          {"Min", variadic<minimum>},
          {"Mod", convert_mod},
          {"Mul", binary<multiply>},
          {"Neg", unary<negate>},
          {"Pow", convert_pow},
          {"Reciprocal", unary<reciprocal_of>},
          {"Round", unary<round>},
          {"Sign", convert_sign},
          {"Sin", unary<sin>},
          {"Sinh", unary<sinh_of>},
          {"Sqrt", unary<sqrt>},
          {"Sub", binary<subtract>},
          {"Sum", variadic<add>},
          {"Tan", unary<tangent_of>},
          {"Tanh", unary<tanh>}};
}

}  // namespace pumice::onnx
