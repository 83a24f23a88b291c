#include <algorithm>
#include <numeric>

#include "ops/rules.h"

namespace pumice::ops {
namespace {

template <ir::Op op>
TensorType reduction_type(const Values& inputs, const Attributes& /*attributes*/) {
  PUMICE_ASSERT(inputs.size() == 1 && inputs[0].rank() > 0 && inputs[0].dim(-1) > 0);
  const DType dtype = inputs[0].dtype();
  PUMICE_ASSERT(is_float(dtype) || dtype == DType::i32 || (dtype == DType::i64 && op != ir::Op::reduce_product));
  return {op == ir::Op::argmax ? DType::i32 : dtype, without_last(inputs[0].shape())};
}

/// The product of the other entries of each row, which dividing by a zero would not give.
Value product_of_others(const Value& x) {
  const Value is_zero = equal(x, 0), nonzero = select(is_zero, 1, x);
  const Value own_zeros = cast(is_zero, DType::i32);
  return select(equal(sum(own_zeros, -1, true), own_zeros), product(nonzero, -1, true) / nonzero, 0);
}

Values reduction_gradient(const Node& node, const Value& dy) {
  const Value x = node.input(0), column = unsqueeze(dy, -1);
  if (ir::op_of(node) == ir::Op::reduce_sum) return {broadcast_to(column, x.shape())};
  if (ir::op_of(node) == ir::Op::reduce_product)
    return {cast(as_f32(column) * product_of_others(as_f32(x)), x.dtype())};
  // Equal extremes share dy, as in PyTorch's amax.
  const Value is_extreme = as_f32(equal(x, unsqueeze(node.output(), -1)));
  return {cast(is_extreme * (as_f32(column) / sum(is_extreme, -1, true)), x.dtype())};
}

template <ir::Op op>
constexpr ir::OpDef reduction_op(const char* name) {
  return primitive(op, name, check_by<reduction_type<op>>, reduction_gradient);
}

constexpr ir::OpDef reduce_sum_op = reduction_op<ir::Op::reduce_sum>("reduce_sum");
constexpr ir::OpDef reduce_product_op = reduction_op<ir::Op::reduce_product>("reduce_product");
constexpr ir::OpDef reduce_max_op = reduction_op<ir::Op::reduce_max>("reduce_max");
constexpr ir::OpDef reduce_min_op = reduction_op<ir::Op::reduce_min>("reduce_min");
constexpr ir::OpDef argmax_op = reduction_op<ir::Op::argmax>("argmax");

/// x with the axes to reduce joined into a last one.
struct ReducedRows {
  Value rows;
  Shape result;
};

ReducedRows rows_to_reduce(const char* op, const Value& x, const Axes& axes, bool keepdims) {
  check_present(op, "x", x);
  std::vector<bool> reduced(x.rank(), false);
  for (const int axis : axes.list()) {
    const int index = checked_axis(op, x, axis);
    PUMICE_CHECK(!reduced[index], "{}: axis {} of {} is given twice", op, index, describe(x));
    reduced[index] = true;
  }
  Shape shape, result;
  std::int64_t length = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (reduced[axis]) {
      length *= x.dim(axis);
      if (keepdims) result.push_back(1);
    } else {
      shape.push_back(x.dim(axis));
      result.push_back(x.dim(axis));
    }
  }
  shape.push_back(length);
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(), [&](int axis) { return !reduced[axis]; });
  return {reshape(transpose(x, order), shape), result};
}

/// The primitives take no one-byte dtype.
Value reducible(const Value& x) { return size_of(x.dtype()) == 1 ? cast(x, DType::i32) : x; }

/// The result over no elements.
double identity_of(ir::Op op, DType dtype) {
  if (op == ir::Op::reduce_sum) return 0;
  if (op == ir::Op::reduce_product) return 1;
  return op == ir::Op::reduce_max ? lowest_of(dtype) : highest_of(dtype);
}

Value empty_reduction(ir::Op op, const Value& x, const Shape& shape) {
  // No double equals the largest i64.
  if (op == ir::Op::reduce_min && x.dtype() == DType::i64) return full(x.graph(), DType::i64, shape, INT64_MAX);
  return full(x.graph(), x.dtype(), shape, identity_of(op, x.dtype()));
}

/// For i64, which `reduce_product` does not take.
Value product_by_halving(Value rows) {
  while (rows.dim(-1) > 1) {
    const Values halves = split(rows, {rows.dim(-1) / 2, rows.dim(-1) / 2, rows.dim(-1) % 2}, -1);
    rows = concat({halves[0] * halves[1], halves[2]}, -1);
  }
  return rows;
}

Value reduce_axes(const char* op, const ir::OpDef& definition, const Value& x, const Axes& axes, bool keepdims) {
  const auto [rows, result] = rows_to_reduce(op, x, axes, keepdims);
  const bool is_arithmetic = definition.op == ir::Op::reduce_sum || definition.op == ir::Op::reduce_product;
  PUMICE_CHECK(!is_arithmetic || x.dtype() != DType::boolean, "{}: x must hold numbers, but is {}", op, describe(x));
  if (rows.dim(-1) == 0) return empty_reduction(definition.op, x, result);
  if (rows.dim(-1) == 1) return reshape(rows, result);
  if (definition.op == ir::Op::reduce_product && x.dtype() == DType::i64) {
    return reshape(product_by_halving(rows), result);
  }
  const Value wide = reducible(rows);
  return reshape(cast(emit(definition, {wide}, {}, {wide.dtype(), without_last(rows.shape())}), x.dtype()), result);
}

Value index_of_largest(const char* op, const Value& x, int axis, bool keepdims) {
  const auto [rows, result] = rows_to_reduce(op, x, axis, keepdims);
  PUMICE_CHECK(rows.dim(-1) > 0, "{}: axis {} of {} is empty", op, axis, describe(x));
  check_option(op, "the axis's size", rows.dim(-1), 1);
  return reshape(emit(argmax_op, {reducible(rows)}, {}, reduction_type<ir::Op::argmax>), result);
}

Axes every_axis(const Value& x) {
  std::vector<int> axes(x ? x.rank() : 0);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value sum(const Value& x, const Axes& axes, bool keepdims) {
  return ops::reduce_axes("sum", ops::reduce_sum_op, x, axes, keepdims);
}

Value product(const Value& x, const Axes& axes, bool keepdims) {
  return ops::reduce_axes("product", ops::reduce_product_op, x, axes, keepdims);
}

Value max(const Value& x, const Axes& axes, bool keepdims) {
  return ops::reduce_axes("max", ops::reduce_max_op, x, axes, keepdims);
}

Value min(const Value& x, const Axes& axes, bool keepdims) {
  return ops::reduce_axes("min", ops::reduce_min_op, x, axes, keepdims);
}

Value mean(const Value& x, const Axes& axes, bool keepdims) {
  ops::check_present("mean", "x", x);
  const Value wide = is_float(x.dtype()) ? ops::as_f32(x) : x.dtype() == DType::boolean ? x : ops::reducible(x);
  const Value total = ops::reduce_axes("mean", ops::reduce_sum_op, wide, axes, keepdims);
  double count = 1;
  for (const int axis : axes.list()) count *= static_cast<double>(x.dim(axis));
  return cast(total / count, x.dtype());
}

Value sum(const Value& x) { return sum(x, ops::every_axis(x)); }
Value product(const Value& x) { return product(x, ops::every_axis(x)); }
Value max(const Value& x) { return max(x, ops::every_axis(x)); }
Value min(const Value& x) { return min(x, ops::every_axis(x)); }
Value mean(const Value& x) { return mean(x, ops::every_axis(x)); }

Value argmax(const Value& x, int axis, bool keepdims) { return ops::index_of_largest("argmax", x, axis, keepdims); }

Value argmin(const Value& x, int axis, bool keepdims) {
  ops::check_present("argmin", "x", x);
  // -1 - x reverses the integers' order without overflow.
  return ops::index_of_largest("argmin", is_float(x.dtype()) ? -x : -1 - ops::reducible(x), axis, keepdims);
}

}  // namespace pumice
