#include "ops/rules.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/text.h"

namespace pumice::ops {

std::string describe(const Value& value) { return to_string(value.type()); }

void check_present(const char* op, const char* name, const Value& value) {
  PUMICE_CHECK(value, "{}: {} is an empty Value", op, name);
}

void check_float(const char* op, const char* name, const Value& value) {
  check_present(op, name, value);
  PUMICE_CHECK(is_float(value.dtype()), "{}: {} must hold floats, but is {}", op, name, describe(value));
}

void check_rank(const char* op, const char* name, const Value& value, int rank, const char* layout) {
  check_present(op, name, value);
  PUMICE_CHECK(value.rank() == rank, "{}: {} must be {}, but is {}", op, name, layout, describe(value));
}

void check_min_rank(const char* op, const char* name, const Value& value, int rank) {
  check_present(op, name, value);
  PUMICE_CHECK(value.rank() >= rank, "{}: {} must have a rank of at least {}, but is {}", op, name, rank,
               describe(value));
}

void check_type(const char* op, const char* name, const Value& value, const TensorType& expected) {
  check_present(op, name, value);
  PUMICE_CHECK(value.type() == expected, "{}: {} must be {}, but is {}", op, name, to_string(expected),
               describe(value));
}

void check_same_dtype(const char* op, const Value& a, const Value& b) {
  PUMICE_CHECK(a.dtype() == b.dtype(), "{}: {} and {} have different dtypes; cast one of them", op, describe(a),
               describe(b));
}

void check_operand_count(const char* op, const Values& inputs, std::size_t fewest, std::size_t most) {
  PUMICE_CHECK(inputs.size() >= fewest && inputs.size() <= most, "{}: it cannot take {} operands", op, inputs.size());
}

void check_option(const char* op, const char* name, std::int64_t value, std::int64_t lowest) {
  PUMICE_CHECK(value >= lowest, "{}: {} must be at least {}, but is {}", op, name, lowest, value);
  PUMICE_CHECK(value <= std::numeric_limits<std::int32_t>::max(), "{}: {} is too large, at {}", op, name, value);
}

void check_representable(const char* op, DType dtype, double number) {
  // The largest i64 rounds up to 2^63 as a double, where adding 1 changes nothing, so the bound still holds.
  PUMICE_CHECK(
      is_float(dtype) || (number == std::trunc(number) && number >= lowest_of(dtype) && number < highest_of(dtype) + 1),
      "{}: {} cannot hold {}", op, to_string(dtype), number);
}

void check_results(const char* op, const Types& results, const Types& expected) {
  const auto list = [](const Types& types) { return join(types, [](const TensorType& t) { return to_string(t); }); };
  PUMICE_CHECK(results == expected, "{}: a node gives {}, where its operands call for {}", op, list(results),
               list(expected));
}

int checked_axis(const char* op, const Value& x, std::int64_t axis) {
  check_present(op, "x", x);
  PUMICE_CHECK(axis >= -x.rank() && axis < x.rank(), "{}: {} has no axis {}", op, describe(x), axis);
  return static_cast<int>(axis < 0 ? axis + x.rank() : axis);
}

const Integers& checked_list(const char* op, const Attributes& attributes, const char* name, std::size_t count) {
  const Integers& list = attributes.integers(name);
  PUMICE_CHECK(list.size() == count, "{}: {} needs {} entries, but is {}", op, name, count, to_string(list));
  return list;
}

std::int64_t checked_extent(const char* op, std::int64_t count, std::int64_t step) {
  PUMICE_CHECK(count <= (std::int64_t{1} << 60) / step, "{}: {} steps of {} reach too far", op, count, step);
  return (count - 1) * step + 1;
}

Shape broadcast_shape(const char* op, const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  auto size = result.end() - std::ssize(shorter);
  for (const std::int64_t other : shorter) {
    PUMICE_CHECK(*size == other || *size == 1 || other == 1, "{}: shapes {} and {} do not broadcast", op, to_string(a),
                 to_string(b));
    if (*size == 1) *size = other;
    ++size;
  }
  return result;
}

Value emit(const ir::OpDef& definition, const Values& inputs, const Attributes& attributes, const TensorType& result) {
  if (std::ranges::find(result.shape, 0) == result.shape.end()) {
    return ir::append(definition, inputs, attributes, {result})[0];
  }
  definition.check(inputs, attributes, {result});
  return inputs[0].graph().constant(Tensor(result.dtype, result.shape));
}

Values with_optional(Values required, const Value& optional) {
  if (optional) required.push_back(optional);
  return required;
}

Shape with_size(Shape shape, int axis, std::int64_t size) {
  shape[axis] = size;
  return shape;
}

Shape without_last(Shape shape) {
  shape.pop_back();
  return shape;
}

double lowest_of(DType dtype) { return dtype == DType::boolean || dtype == DType::u8 ? 0 : -highest_of(dtype) - 1; }

double highest_of(DType dtype) {
  switch (dtype) {
    case DType::boolean: return 1;
    case DType::u8: return std::numeric_limits<std::uint8_t>::max();
    case DType::i8: return std::numeric_limits<std::int8_t>::max();
    case DType::i32: return std::numeric_limits<std::int32_t>::max();
    case DType::i64: return static_cast<double>(std::numeric_limits<std::int64_t>::max());
    default: return std::numeric_limits<double>::infinity();
  }
}

Value along_axis(const Value& vector, int axis, int rank) {
  return reshape(vector, with_size(Shape(rank, 1), axis, vector.type().elements()));
}

}  // namespace pumice::ops
