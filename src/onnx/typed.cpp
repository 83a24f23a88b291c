#include "onnx/typed.h"

namespace pumice::onnx {
namespace {

/// floor(x / 2), which is never negative as an i64.
Value unsigned_half(const Value& x) { return (top_bit_flipped(x) - abs(remainder(x, 2))) / 2 + 0x1p62; }

Value unsigned_at_least(const Value& a, const Value& b) {
  return greater_equal(top_bit_flipped(a), top_bit_flipped(b));
}

Value unsigned_to_f32(const Value& x) {
  const Value half = unsigned_half(x);
  // The bit that halving drops joins the lowest one, so that it still breaks a tie in the rounding.
  const Value sticky = select(equal(remainder(half, 2), 0), half + abs(remainder(x, 2)), half);
  return select(less(x, 0), cast(sticky, DType::f32) * 2, cast(x, DType::f32));
}

Value f32_to_unsigned(const Value& x) {
  return select(less(x, 0x1p63), cast(x, DType::i64), cast(x - 0x1p64, DType::i64));
}

}  // namespace

Value converted(const Typed& x, ElementType to) {
  if (x.type == to || (x.is_statistic && is_16_bit_float(to))) return x.value;
  const DType dtype = holder_of(to);
  if (dtype == DType::f32 && x.is_widened()) return x.value;
  const Value source = x.narrowed();
  if (x.type == ElementType::uint64 && is_float(dtype)) return cast(unsigned_to_f32(source), dtype);
  if (to == ElementType::uint64 && is_float(source.dtype())) return f32_to_unsigned(cast(source, DType::f32));
  return wrapped(cast(source, dtype), to);
}

Value wrapped(const Value& x, ElementType type) {
  if (type != ElementType::int16 && type != ElementType::uint16 && type != ElementType::uint32) return x;
  const formats::IntegerRange range = formats::range_of(storage_of(type));
  const auto lowest = static_cast<double>(range.lowest);
  const auto count = static_cast<double>(range.highest - range.lowest + 1);
  // (x - lowest) mod count + lowest, from a remainder that has the sign of its dividend.
  const Value rest = remainder(x - lowest, count);
  return select(less(rest, 0), rest + count, rest) + lowest;
}

Value unsigned_quotient(const Value& a, const Value& b) {
  // Twice the quotient of half of `a` is at most 1 too small. A divisor from 2^63 up goes into `a` at most once.
  const Value estimate = select(less(b, 0), 0, unsigned_half(a) / b * 2);
  return select(equal(b, 0), 0, estimate + cast(unsigned_at_least(a - estimate * b, b), DType::i64));
}

Value unsigned_remainder(const Value& a, const Value& b) {
  return select(equal(b, 0), 0, a - unsigned_quotient(a, b) * b);
}

}  // namespace pumice::onnx
