// The ops that only rename elements.

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "ops/window.h"

namespace pumice::ops {
namespace {

/// For the views whose result shape is itself an argument.
const Shape& view_shape(const char* op, const Values& inputs, const Types& results) {
  check_operand_count(op, inputs, 1, 1);
  PUMICE_ASSERT(results.size() == 1 && results[0].dtype == inputs[0].dtype());
  return results[0].shape;
}

void check_reshape(const Values& inputs, const Attributes& /*attributes*/, const Types& results) {
  const Shape& shape = view_shape("reshape", inputs, results);
  PUMICE_CHECK(element_count(shape) == inputs[0].type().elements(), "reshape: {} cannot become {}", describe(inputs[0]),
               to_string(shape));
}

TensorType transpose_type(const Values& inputs, const Attributes& attributes) {
  check_operand_count("transpose", inputs, 1, 1);
  const Value& x = inputs[0];
  const Integers& order = attributes.integers("order");
  Integers axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  PUMICE_CHECK(std::ranges::is_permutation(order, axes), "transpose: {} is not an order of the axes of {}",
               to_string(order), describe(x));
  TensorType result{x.dtype(), {}};
  for (const std::int64_t axis : order) result.shape.push_back(x.shape()[axis]);
  return result;
}

void check_slice(const Values& inputs, const Attributes& attributes, const Types& results) {
  const Shape& shape = view_shape("slice", inputs, results);
  const Value& x = inputs[0];
  PUMICE_ASSERT(std::ssize(shape) == x.rank());
  const Integers& starts = checked_list("slice", attributes, "starts", shape.size());
  const Integers& steps = checked_list("slice", attributes, "steps", shape.size());
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (shape[axis] == 0) continue;
    const std::int64_t last = starts[axis] + (shape[axis] - 1) * steps[axis];
    PUMICE_CHECK(steps[axis] != 0 && std::min(starts[axis], last) >= 0 && std::max(starts[axis], last) < x.dim(axis),
                 "slice: entries {} to {} are not all on axis {} of {}", starts[axis], last, axis, describe(x));
  }
}

bool stretches_to(const Shape& from, const Shape& to) {
  return std::ranges::equal(from, to, [](std::int64_t a, std::int64_t b) { return b >= 0 && (a == b || a == 1); });
}

void check_broadcast(const Values& inputs, const Attributes& /*attributes*/, const Types& results) {
  const Shape& shape = view_shape("broadcast", inputs, results);
  PUMICE_CHECK(stretches_to(inputs[0].shape(), shape), "broadcast: {} cannot stretch to {}", describe(inputs[0]),
               to_string(shape));
}

void check_unfold(const Values& inputs, const Attributes& attributes, const Types& results);

Values reshape_gradient(const Node& node, const Value& dy) { return {reshape(dy, node.input(0).shape())}; }

Values transpose_gradient(const Node& node, const Value& dy) {
  std::vector<int> inverse(dy.rank());
  for (int axis = 0; axis < dy.rank(); ++axis) inverse[node.attributes().integers("order")[axis]] = axis;
  return {transpose(dy, inverse)};
}

Values slice_gradient(const Node& node, const Value& dy) {
  Value dx = dy;
  for (int axis = 0; axis < dy.rank(); ++axis) {
    const std::int64_t start = node.attributes().integers("starts")[axis], count = dy.dim(axis);
    const std::int64_t step = node.attributes().integers("steps")[axis];
    if (step < 0) dx = slice(dx, axis, -1, -count - 1, -1);
    dx = dilated(dx, axis, std::abs(step));
    dx = among_zeros(dx, axis, std::min(start, start + (count - 1) * step), node.input(0).dim(axis));
  }
  return {dx};
}

Values broadcast_gradient(const Node& node, const Value& dy) {
  std::vector<int> stretched;
  for (int axis = 0; axis < dy.rank(); ++axis) {
    if (node.input(0).dim(axis) != dy.dim(axis)) stretched.push_back(axis);
  }
  return {sum(dy, stretched, true)};
}

Values unfold_gradient(const Node& node, const Value& dy) {
  const Attributes& attributes = node.attributes();
  const auto axis = static_cast<int>(attributes.integer("axis"));
  return {overlap_add(dy, axis, {attributes.integer("step"), attributes.integer("dilation")}, node.input(0).dim(axis))};
}

constexpr ir::OpDef reshape_op = primitive(ir::Op::reshape, "reshape", check_reshape, reshape_gradient);
constexpr ir::OpDef transpose_op =
    primitive(ir::Op::transpose, "transpose", check_by<transpose_type>, transpose_gradient);
constexpr ir::OpDef slice_op = primitive(ir::Op::slice, "slice", check_slice, slice_gradient);
constexpr ir::OpDef broadcast_op = primitive(ir::Op::broadcast, "broadcast", check_broadcast, broadcast_gradient);
constexpr ir::OpDef unfold_op = primitive(ir::Op::unfold, "unfold", check_unfold, unfold_gradient);

TensorType unfold_type(const Value& x, const Attributes& attributes, std::int64_t size) {
  const int axis = checked_axis("unfold", x, attributes.integer("axis"));
  check_option("unfold", "size", size, 1);
  check_option("unfold", "step", attributes.integer("step"), 1);
  check_option("unfold", "dilation", attributes.integer("dilation"), 1);
  const std::int64_t extent = checked_extent("unfold", size, attributes.integer("dilation"));
  PUMICE_CHECK(extent <= x.dim(axis), "unfold: a window of {} entries does not fit axis {} of {}", extent, axis,
               describe(x));
  Shape shape = with_size(x.shape(), axis, (x.dim(axis) - extent) / attributes.integer("step") + 1);
  shape.push_back(size);
  return {x.dtype(), shape};
}

void check_unfold(const Values& inputs, const Attributes& attributes, const Types& results) {
  const Shape& shape = view_shape("unfold", inputs, results);
  PUMICE_ASSERT(!shape.empty());
  check_results("unfold", results, {unfold_type(inputs[0], attributes, shape.back())});
}

Value strided_entries(const Value& x, int axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  if (count <= 1) step = 1;
  if (count == x.dim(axis) && step == 1) return x;
  Attributes attributes;
  attributes.set_integers("starts", with_size(Integers(x.rank(), 0), axis, start));
  attributes.set_integers("steps", with_size(Integers(x.rank(), 1), axis, step));
  return emit(slice_op, {x}, attributes, {x.dtype(), with_size(x.shape(), axis, count)});
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value reshape(const Value& x, const Shape& shape) {
  ops::check_present("reshape", "x", x);
  Shape result = shape;
  const auto unknown = std::ranges::find(result, -1);
  if (unknown != result.end()) *unknown = 1;
  PUMICE_CHECK(std::ranges::all_of(result, [](std::int64_t size) { return size >= 0; }),
               "reshape: {} may have one -1 and no other negative size", to_string(shape));
  if (unknown != result.end()) {
    const std::int64_t known = element_count(result);
    PUMICE_CHECK(known > 0 && x.type().elements() % known == 0, "reshape: {} cannot become {}", ops::describe(x),
                 to_string(shape));
    *unknown = x.type().elements() / known;
  }
  return result == x.shape() ? x : ops::emit(ops::reshape_op, {x}, {}, {x.dtype(), result});
}

Value unsqueeze(const Value& x, int axis) {
  ops::check_present("unsqueeze", "x", x);
  PUMICE_CHECK(axis >= -x.rank() - 1 && axis <= x.rank(), "unsqueeze: {} cannot gain an axis {}", ops::describe(x),
               axis);
  Shape shape = x.shape();
  shape.insert(shape.begin() + (axis < 0 ? axis + x.rank() + 1 : axis), 1);
  return reshape(x, shape);
}

Value squeeze(const Value& x, int axis) {
  axis = ops::checked_axis("squeeze", x, axis);
  PUMICE_CHECK(x.dim(axis) == 1, "squeeze: axis {} of {} does not have size 1", axis, ops::describe(x));
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  return reshape(x, shape);
}

Value transpose(const Value& x, const std::vector<int>& order) {
  ops::check_present("transpose", "x", x);
  ops::Integers axes;
  for (const int axis : order) axes.push_back(ops::checked_axis("transpose", x, axis));
  const Attributes attributes = Attributes().set_integers("order", axes);
  const TensorType result = ops::transpose_type({x}, attributes);
  return std::ranges::is_sorted(axes) ? x : ops::emit(ops::transpose_op, {x}, attributes, result);
}

Value transpose(const Value& x, int first, int second) {
  first = ops::checked_axis("transpose", x, first);
  second = ops::checked_axis("transpose", x, second);
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[first], order[second]);
  return transpose(x, order);
}

Value slice(const Value& x, int axis, std::int64_t start, std::int64_t stop, std::int64_t step) {
  axis = ops::checked_axis("slice", x, axis);
  PUMICE_CHECK(step != 0, "slice: the step is 0");
  const std::int64_t size = x.dim(axis);
  step = std::clamp(step, -size - 1, size + 1);
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const auto bound = [&](std::int64_t index) {
    return std::clamp(index < 0 ? index + size : index, lowest, lowest + size);
  };
  const std::int64_t distance = step > 0 ? bound(stop) - bound(start) : bound(start) - bound(stop);
  return ops::strided_entries(x, axis, bound(start), ceil_div(std::max<std::int64_t>(distance, 0), std::abs(step)),
                              step);
}

Value crop(const Value& x, int axis, std::int64_t start, std::int64_t length) {
  axis = ops::checked_axis("crop", x, axis);
  PUMICE_CHECK(start >= 0 && length >= 0 && length <= x.dim(axis) - start,
               "crop: axis {} of {} does not have {} entries from {} on", axis, ops::describe(x), length, start);
  return ops::strided_entries(x, axis, start, length, 1);
}

std::vector<Value> split(const Value& x, const std::vector<std::int64_t>& sizes, int axis) {
  axis = ops::checked_axis("split", x, axis);
  const auto fits = [&](std::int64_t size) { return size >= 0 && size <= x.dim(axis); };
  PUMICE_CHECK(
      std::ranges::all_of(sizes, fits) && std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0}) == x.dim(axis),
      "split: sizes {} do not add up to axis {} of {}", to_string(sizes), axis, ops::describe(x));
  std::vector<Value> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    parts.push_back(crop(x, axis, start, size));
    start += size;
  }
  return parts;
}

Value broadcast_to(const Value& x, const Shape& shape) {
  ops::check_present("broadcast_to", "x", x);
  Shape aligned = x.shape();
  if (aligned.size() < shape.size()) aligned.insert(aligned.begin(), shape.size() - aligned.size(), 1);
  PUMICE_CHECK(ops::stretches_to(aligned, shape), "broadcast_to: {} cannot stretch to {}", ops::describe(x),
               to_string(shape));
  const Value source = reshape(x, aligned);
  return aligned == shape ? source : ops::emit(ops::broadcast_op, {source}, {}, {x.dtype(), shape});
}

Value unfold(const Value& x, int axis, std::int64_t size, std::int64_t step, std::int64_t dilation) {
  Attributes attributes;
  attributes.set_integer("axis", ops::checked_axis("unfold", x, axis));
  attributes.set_integer("step", step).set_integer("dilation", dilation);
  return ops::emit(ops::unfold_op, {x}, attributes, ops::unfold_type(x, attributes, size));
}

}  // namespace pumice
