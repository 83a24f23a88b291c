#pragma once

// What several op families share.

#include <limits>

#include "onnx/converters.h"
#include "ops/rules.h"

namespace pumice::onnx {

constexpr double infinity = std::numeric_limits<double>::infinity();

template <Value (*Op)(const Value&)>
Values unary(Call& call) {
  return {Op(call.input(0))};
}

template <Value (*Op)(const Operand&, const Operand&)>
Values binary(Call& call) {
  return {Op(call.input(0), call.input(1))};
}

using ops::is_index;

/// An axis that may count from the end, checked and counted from the front.
int from_front(std::int64_t axis, int rank);
/// The same for a list, in which no axis may repeat.
std::vector<int> from_front(const Integers& axes, int rank);
/// first, first + 1, ..., end - 1.
std::vector<int> axis_range(int first, int end);

/// The sizes of the axes from `first` up to `end`, and their product.
Shape sizes_between(const Value& x, int first, int end);
std::int64_t count_between(const Value& x, int first, int end);
Shape joined(Shape front, const Shape& back);

/// Rejects a count from the file that is below `least`, or so large that arithmetic on it could overflow.
std::int64_t checked_count(std::int64_t count, std::int64_t least, const char* what);
/// The entries of a table that a converter is about to fill on the host, within the limit.
std::size_t table_size(const Shape& shape);
void require_rank(const Value& x, int least, const char* what);
/// Operand `index`, which must be a float.
Value float_input(Call& call, int index);

/// A tensor of one element, without axes.
Value as_scalar(const Value& x);
/// A vector, shaped to broadcast along `axis` of a tensor of `rank` axes.
Value along_axis(const Value& vector, int axis, int rank);
Value move_axis(const Value& x, int from, int to);
Value reversed(const Value& x, int axis);
/// `x` as a matrix whose rows end before `axis`.
Value flattened(const Value& x, int axis);
/// Each entry along `axis`, `times` times in a row.
Value repeat_each(const Value& x, int axis, std::int64_t times);
/// Negative indices, counted from the end of an axis of `length`.
Value wrapped_index(const Value& index, std::int64_t length);
/// Each tuple on the last axis of `indices` as one i32: its row-major position in an array of `sizes`.
Value flat_indices(const Value& indices, const Shape& sizes);
/// The i32 row-major position of each element of an array.
Value positions_in(const Graph& graph, const Shape& shape);

}  // namespace pumice::onnx
