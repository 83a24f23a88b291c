#pragma once

// What the op families share: argument checks, and the steps that add a node.

#include <pumice/ops.h>

#include "core/check.h"
#include "ir/ir.h"

namespace pumice::ops {

using Values = std::vector<Value>;
using Types = std::vector<TensorType>;
using Integers = std::vector<std::int64_t>;

// Each check throws an error that starts with `op`.

/// "f32[2, 3]"
std::string describe(const Value& value);
void check_present(const char* op, const char* name, const Value& value);
void check_float(const char* op, const char* name, const Value& value);
void check_rank(const char* op, const char* name, const Value& value, int rank, const char* layout);
void check_min_rank(const char* op, const char* name, const Value& value, int rank);
void check_type(const char* op, const char* name, const Value& value, const TensorType& expected);
void check_same_dtype(const char* op, const Value& a, const Value& b);
void check_operand_count(const char* op, const Values& inputs, std::size_t fewest, std::size_t most);
/// A stride, a padding or the like: at least `lowest`, and small enough for a kernel's 32-bit parameters.
void check_option(const char* op, const char* name, std::int64_t value, std::int64_t lowest);
/// Whether `dtype` holds the number. Floats take any, and round it.
void check_representable(const char* op, DType dtype, double number);
void check_results(const char* op, const Types& results, const Types& expected);

/// The axis counted from the front.
int checked_axis(const char* op, const Value& x, std::int64_t axis);
/// An attribute that must have `count` entries.
const Integers& checked_list(const char* op, const Attributes& attributes, const char* name, std::size_t count);
/// The distance from the first to the last of `count` points, plus one.
std::int64_t checked_extent(const char* op, std::int64_t count, std::int64_t step);
/// NumPy's rule.
Shape broadcast_shape(const char* op, const Shape& a, const Shape& b);

/// Checks a node's operands and attributes, and gives the type of its one result.
using TypeRule = TensorType (*)(const Values& inputs, const Attributes& attributes);

/// `OpDef::check` for an op that has a `TypeRule`.
template <TypeRule rule>
void check_by(const Values& inputs, const Attributes& attributes, const Types& results) {
  check_results("verify", results, {rule(inputs, attributes)});
}

/// The definition of an op that has no decomposition.
constexpr ir::OpDef primitive(ir::Op op, const char* name, decltype(ir::OpDef::check) check,
                              decltype(ir::OpDef::gradient) gradient) {
  return {.op = op, .name = name, .check = check, .gradient = gradient};
}

/// Adds a node with one result. An empty result is a constant instead, so no kernel ever meets one.
Value emit(const ir::OpDef& definition, const Values& inputs, const Attributes& attributes, const TensorType& result);

inline Value emit(const ir::OpDef& definition, const Values& inputs, const Attributes& attributes, TypeRule rule) {
  return emit(definition, inputs, attributes, rule(inputs, attributes));
}

/// `required`, then `optional` if it is present.
Values with_optional(Values required, const Value& optional);
/// An empty Value past the end.
inline Value optional_operand(const Values& inputs, std::size_t index) {
  return index < inputs.size() ? inputs[index] : Value();
}

Shape with_size(Shape shape, int axis, std::int64_t size);
Shape without_last(Shape shape);
/// A vector as a tensor of `rank` axes that varies along `axis` alone.
Value along_axis(const Value& vector, int axis, int rank);
/// `matmul` of operands with equal leading axes, where K may be far larger than the result, as for a weight's gradient.
Value deep_matmul(const Value& a, const Value& b);
/// The ends of a dtype's range: infinities for floats.
PUMICE_API double lowest_of(DType dtype);
PUMICE_API double highest_of(DType dtype);
inline Value as_f32(const Value& x) { return cast(x, DType::f32); }
inline bool is_index(DType dtype) { return dtype == DType::i32 || dtype == DType::i64; }

}  // namespace pumice::ops
