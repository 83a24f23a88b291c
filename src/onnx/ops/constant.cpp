#include <algorithm>
#include <array>
#include <cmath>

#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

template <class T>
Tensor list_tensor(const std::vector<T>& values) {
  return Tensor({std::ssize(values)}, values);
}

Values convert_constant(Call& call) {
  if (const auto tensor = call.find<TensorSpec>("value")) return call.returning({call.load(*tensor)});
  if (const auto list = call.find<Integers>("value_ints")) return {call.constant(list_tensor(*list))};
  if (const auto list = call.find<std::vector<float>>("value_floats")) return {call.constant(list_tensor(*list))};
  if (const auto number = call.find<std::int64_t>("value_int"))
    return {call.constant(Tensor(Shape{}, Integers{*number}))};
  if (const auto number = call.find<float>("value_float")) return {call.constant(Tensor(Shape{}, {*number}))};
  fail(ErrorKind::unsupported, "only dense tensors of numbers are supported");
}

Values convert_constant_of_shape(Call& call) {
  const std::optional<TensorSpec> value = call.find<TensorSpec>("value");
  const Typed filler = value ? call.load(*value) : Typed{call.constant(Tensor(DType::f32, {}))};
  return call.returning({{broadcast_to(as_scalar(filler.value), call.known_integers(0)), filler.type}});
}

/// Whether the doubles that f32 rounded to these three may have given a range of another length.
bool length_depends_on_rounding(double start, double limit, double delta) {
  if (std::ranges::all_of(std::array{start, limit, delta}, [](double x) { return x == std::trunc(x); })) return false;
  const double steps = (limit - start) / delta;
  const double excess = std::abs(steps - std::round(steps));
  return excess > 0 && excess < 0x1p-22 * (std::abs(start) + std::abs(limit)) / std::abs(delta);
}

Values convert_range(Call& call) {
  const double first = call.known_number(0), limit = call.known_number(1), delta = call.known_number(2);
  if (call.typed_input(0).type == ElementType::float64 && length_depends_on_rounding(first, limit, delta)) {
    fail(ErrorKind::unsupported, "doubles are computed in f32, which leaves the length of this range in doubt");
  }
  const double length = std::ceil((limit - first) / delta);
  PUMICE_CHECK(std::isfinite(length) && length < 0x1p31, "the range would have {} entries", length);
  const Value start = as_scalar(call.input(0));
  const auto count = static_cast<std::int64_t>(table_size({static_cast<std::int64_t>(std::max(0.0, length))}));
  return {iota(call.graph(), start.dtype(), count) * as_scalar(call.input(2)) + start};
}

/// column - row, for the last two axes of x.
Value diagonal_numbers(const Value& x) {
  require_rank(x, 2, "the input");
  table_size({std::max(x.dim(-1), x.dim(-2))});
  return iota(x.graph(), DType::i32, x.dim(-1)) - unsqueeze(iota(x.graph(), DType::i32, x.dim(-2)), 1);
}

Value diagonal_offset(const Value& offset) { return cast(clamp(offset, -0x1p30, 0x1p30), DType::i32); }

Values convert_eye_like(Call& call) {
  const Value x = call.input(0);
  PUMICE_CHECK(x.rank() == 2, "the input must be a matrix, but it is {}", to_string(x.type()));
  const std::optional<std::int64_t> element_type = call.find<std::int64_t>("dtype");
  const Value offset = diagonal_offset(call.constant(Tensor(Shape{}, Integers{call.integer("k", 0)})));
  const ElementType type = element_type ? require_element_type(*element_type, "the result") : call.typed_input(0).type;
  return call.returning({{cast(equal(diagonal_numbers(x), offset), holder_of(type)), type}});
}

Values convert_trilu(Call& call) {
  const Value x = call.input(0);
  const Operand offset = call.has_input(1) ? Operand(diagonal_offset(as_scalar(call.input(1)))) : Operand(0);
  const Value diagonals = diagonal_numbers(x);
  return {select(call.flag("upper", true) ? greater_equal(diagonals, offset) : less_equal(diagonals, offset), x, 0)};
}

Values convert_one_hot(Call& call) {
  const double classes = call.known_number(1);
  PUMICE_CHECK(classes >= 1 && classes < 0x1p31, "the depth cannot be {}", classes);
  const auto depth = static_cast<std::int64_t>(table_size({static_cast<std::int64_t>(classes)}));
  const Value given = cast(call.input(0), DType::i64);
  const Value indices = call.is_uint64(0) ? given : wrapped_index(given, depth);
  const int axis = call.axis(-1, indices.rank() + 1);
  const Value positions = along_axis(iota(call.graph(), DType::i64, depth), axis, indices.rank() + 1);
  const Values off_and_on = split(call.input(2), {1, 1}, 0);
  const Value is_hot = equal(unsqueeze(indices, axis), positions);
  return call.returning(
      {{select(is_hot, as_scalar(off_and_on[1]), as_scalar(off_and_on[0])), call.typed_input(2).type}});
}

}  // namespace

Converters constant_converters() {
  return {{"Constant", convert_constant}, {"ConstantOfShape", convert_constant_of_shape},
          {"EyeLike", convert_eye_like},  {"OneHot", convert_one_hot},
          {"Range", convert_range},       {"Trilu", convert_trilu}};
}

}  // namespace pumice::onnx
