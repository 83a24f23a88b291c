#include <pumice/array_ops.h>

#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

template <Value (*Op)(const Value&, const Value&)>
Values logical(Call& call) {
  return {Op(call.input(0), call.input(1))};
}

template <Value (*Op)(const Value&, const Operand&)>
Values bitwise(Call& call) {
  return {Op(call.input(0), call.input(1))};
}

Values convert_bit_shift(Call& call) {
  const Value x = call.input(0), count = call.input(1);
  call.require<std::string>("direction");
  if (call.choice("direction", {"LEFT", "RIGHT"}) == "LEFT") return {shift_left(x, count)};
  if (!call.is_uint64(0)) return {shift_right(x, count)};
  // The top bit is no sign here. Adding 2^(64 - count) clears the copies of it that the shift brings in.
  const Value kept = select(less(count, 0), 0, maximum(64 - count, 0));
  return {shift_right(x, count) + shift_left(cast(less(x, 0), DType::i64), kept)};
}

Values convert_is_nan(Call& call) {
  const Value x = float_input(call, 0);
  return {not_equal(x, x)};
}

Values convert_is_inf(Call& call) {
  const Value x = float_input(call, 0);
  Value found = full(call.graph(), DType::boolean, x.shape(), 0);
  if (call.flag("detect_negative", true)) found = logical_or(found, equal(x, -infinity));
  if (call.flag("detect_positive", true)) found = logical_or(found, equal(x, infinity));
  return {found};
}

Values convert_where(Call& call) { return {select(call.input(0), call.input(1), call.input(2))}; }

}  // namespace

Converters logic_converters() {
  return {{"And", logical<logical_and>},
          {"BitShift", convert_bit_shift},
          {"BitwiseAnd", bitwise<bitwise_and>},
          {"BitwiseNot", unary<bitwise_not>},
          {"BitwiseOr", bitwise<bitwise_or>},
          {"BitwiseXor", bitwise<bitwise_xor>},
          {"Equal", binary<equal>},
          {"Greater", binary<greater>},
          {"GreaterOrEqual", binary<greater_equal>},
          {"IsInf", convert_is_inf},
          {"IsNaN", convert_is_nan},
          {"Less", binary<less>},
          {"LessOrEqual", binary<less_equal>},
          {"Not", unary<logical_not>, 1},
          {"Or", logical<logical_or>},
          {"Where", convert_where},
          {"Xor", logical<logical_xor>}};
}

}  // namespace pumice::onnx
