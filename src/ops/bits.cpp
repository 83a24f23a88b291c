// No primitive works on bits. Shifts multiply or divide, and the rest look up pairs of bytes in a table.

#include <pumice/array_ops.h>

#include <functional>

#include "ops/rules.h"

namespace pumice::ops {
namespace {

void check_has_bits(const char* op, const Value& x, bool takes_bool) {
  check_present(op, "an operand", x);
  PUMICE_CHECK(!is_float(x.dtype()) && (takes_bool || x.dtype() != DType::boolean),
               "{}: an operand must hold integers, but is {}", op, describe(x));
}

Value operand_beside(const char* op, const Value& a, const Operand& b) {
  if (b.number()) return detail::filled(op, a.graph(), a.dtype(), {}, b);
  check_present(op, "an operand", b.value());
  check_same_dtype(op, a, b.value());
  broadcast_shape(op, a.shape(), b.value().shape());
  return b.value();
}

/// As i32, the lowest first.
Values bytes_of_integer(Value x) {
  Values bytes{cast(x, DType::u8)};
  while (bytes.size() < size_of(x.dtype())) {
    x = (x - cast(bytes.back(), x.dtype())) / 256;
    bytes.push_back(cast(x, DType::u8));
  }
  for (Value& byte : bytes) byte = cast(byte, DType::i32);
  return bytes;
}

template <class Function>
Value bytewise(const char* op, const Value& a, const Operand& b, Function function) {
  check_has_bits(op, a, true);
  std::vector<std::uint8_t> results(1 << 16);
  for (int pair = 0; pair < 1 << 16; ++pair) results[pair] = static_cast<std::uint8_t>(function(pair >> 8, pair));
  const Value table = a.graph().constant(Tensor({1 << 16}, results));
  const Values left = bytes_of_integer(a), right = bytes_of_integer(operand_beside(op, a, b));
  Value result;
  for (auto i = std::ssize(left) - 1; i >= 0; --i) {
    const Value byte = cast(gather(table, left[i] * 256 + right[i]), a.dtype());
    result = result ? result * 256 + byte : byte;
  }
  return result;
}

/// 2^count, wrapped into x's dtype; 0 for a count that shifts every bit out.
Value shift_factor(const char* op, const Value& x, const Operand& count) {
  check_has_bits(op, x, false);
  const auto width = static_cast<std::int64_t>(8 * size_of(x.dtype()));
  Integers powers(width + 1);
  for (int bit = 0; bit < width; ++bit) powers[bit] = static_cast<std::int64_t>(std::uint64_t{1} << bit);
  const Value counts = operand_beside(op, x, count);
  // An index of -1 reads the last entry, as all past it do.
  const Value places = maximum(is_index(x.dtype()) ? counts : cast(counts, DType::i32), -1);
  return gather(x.graph().constant(Tensor({width + 1}, powers).to(x.dtype())), places);
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value bitwise_not(const Value& x) {
  ops::check_has_bits("bitwise_not", x, true);
  return x.dtype() == DType::boolean ? logical_not(x) : -x - 1;
}

Value bitwise_and(const Value& a, const Operand& b) { return ops::bytewise("bitwise_and", a, b, std::bit_and()); }
Value bitwise_or(const Value& a, const Operand& b) { return ops::bytewise("bitwise_or", a, b, std::bit_or()); }
Value bitwise_xor(const Value& a, const Operand& b) { return ops::bytewise("bitwise_xor", a, b, std::bit_xor()); }

Value shift_left(const Value& x, const Operand& count) { return x * ops::shift_factor("shift_left", x, count); }

Value shift_right(const Value& x, const Operand& count) {
  // Division truncates, where a shift rounds down. A divisor of 0 gives 0.
  const Value divisor = ops::shift_factor("shift_right", x, count);
  return select(less(x, 0), bitwise_not(bitwise_not(x) / divisor), x / divisor);
}

}  // namespace pumice
