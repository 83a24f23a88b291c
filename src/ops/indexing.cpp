// Joining tensors, and reading or writing them at indices that are known only at run time.

#include <pumice/array_ops.h>

#include "ops/rules.h"

namespace pumice::ops {
namespace {

bool match_off_axis(const Value& a, const Value& b, int axis) {
  return a.rank() == b.rank() && with_size(a.shape(), axis, 0) == with_size(b.shape(), axis, 0);
}

Attributes axis_attribute(const char* op, const Value& x, int axis) {
  return Attributes().set_integer("axis", checked_axis(op, x, axis));
}

TensorType concat_type(const Values& parts, const Attributes& attributes) {
  const int axis = checked_axis("concat", parts[0], attributes.integer("axis"));
  TensorType result{parts[0].dtype(), with_size(parts[0].shape(), axis, 0)};
  for (const Value& part : parts) {
    check_present("concat", "a part", part);
    check_same_dtype("concat", parts[0], part);
    PUMICE_CHECK(match_off_axis(parts[0], part, axis), "concat: {} and {} may differ on axis {} alone",
                 describe(parts[0]), describe(part), axis);
    result.shape[axis] += part.dim(axis);
  }
  return result;
}

int checked_gather_axis(const char* op, const Values& inputs, const Attributes& attributes) {
  check_operand_count(op, inputs, 2, 2);
  const Value &x = inputs[0], &indices = inputs[1];
  const int axis = checked_axis(op, x, attributes.integer("axis"));
  check_present(op, "indices", indices);
  PUMICE_CHECK(is_index(indices.dtype()), "{}: indices must be i32 or i64, but are {}", op, describe(indices));
  PUMICE_CHECK(x.dim(axis) > 0 || indices.type().elements() == 0, "{}: axis {} of {} is empty", op, axis, describe(x));
  return axis;
}

TensorType gather_elements_type(const Values& inputs, const Attributes& attributes) {
  const int axis = checked_gather_axis("gather_elements", inputs, attributes);
  PUMICE_CHECK(match_off_axis(inputs[0], inputs[1], axis), "gather_elements: indices {} do not fit {} off axis {}",
               describe(inputs[1]), describe(inputs[0]), axis);
  return {inputs[0].dtype(), inputs[1].shape()};
}

TensorType gather_type(const Values& inputs, const Attributes& attributes) {
  const int axis = checked_gather_axis("gather", inputs, attributes);
  Shape shape = inputs[0].shape();
  shape.insert(shape.erase(shape.begin() + axis), inputs[1].shape().begin(), inputs[1].shape().end());
  return {inputs[0].dtype(), shape};
}

Values decompose_gather(const Values& inputs, const Attributes& attributes, const Types& results) {
  const Value& x = inputs[0];
  const auto axis = static_cast<int>(attributes.integer("axis"));
  const Value line = along_axis(inputs[1], axis, x.rank());
  const Value indices = broadcast_to(line, with_size(x.shape(), axis, line.dim(axis)));
  return {reshape(gather_elements(x, indices, axis), results[0].shape)};
}

TensorType slice_update_type(const Values& inputs, const Attributes& attributes) {
  check_operand_count("slice_update", inputs, 3, 3);
  const Value &x = inputs[0], &update = inputs[1];
  const int axis = checked_axis("slice_update", x, attributes.integer("axis"));
  check_present("slice_update", "update", update);
  check_same_dtype("slice_update", x, update);
  PUMICE_CHECK(match_off_axis(x, update, axis) && update.dim(axis) <= x.dim(axis),
               "slice_update: update {} does not fit {} along axis {}", describe(update), describe(x), axis);
  check_type("slice_update", "start", inputs[2], {DType::i32, {}});
  return x.type();
}

Values concat_gradient(const Node& node, const Value& dy) {
  const auto axis = static_cast<int>(node.attributes().integer("axis"));
  Integers sizes;
  for (const Value& part : node.inputs()) sizes.push_back(part.dim(axis));
  return split(dy, sizes, axis);
}

/// The i32 entries that `indices` read on an axis of `size`.
Value entries_read(const Value& indices, std::int64_t size) {
  return cast(clamp(select(less(indices, 0), indices + size, indices), 0, size - 1), DType::i32);
}

Values gather_elements_gradient(const Node& node, const Value& dy) {
  // Up to here, comparing every index with every entry costs less than the launches of a scatter on a GPU.
  constexpr std::int64_t largest_one_hot = 1 << 24;
  const Value x = node.input(0);
  const auto axis = static_cast<int>(node.attributes().integer("axis"));
  if (dy.dim(axis) > 1 && dy.type().elements() > largest_one_hot / x.dim(axis)) {
    return {scatter_elements(full(x.graph(), x.dtype(), x.shape(), 0), node.input(1), dy, axis, ScatterMode::add)};
  }
  const Value entries = along_axis(iota(x.graph(), DType::i32, x.dim(axis)), axis, x.rank() + 1);
  const Value is_read = equal(entries, unsqueeze(entries_read(node.input(1), x.dim(axis)), axis));
  return {sum(select(is_read, unsqueeze(dy, axis), 0), axis + 1)};
}

Values slice_update_gradient(const Node& node, const Value& dy) {
  const Value update = node.input(1), start = node.input(2);
  const auto axis = static_cast<int>(node.attributes().integer("axis"));
  const std::int64_t length = update.dim(axis);
  return {slice_update(dy, full(dy.graph(), dy.dtype(), update.shape(), 0), start, axis),
          gather(dy, iota(dy.graph(), DType::i32, length) + clamp(start, 0, dy.dim(axis) - length), axis)};
}

constexpr ir::OpDef concat_op = primitive(ir::Op::concat, "concat", check_by<concat_type>, concat_gradient);
constexpr ir::OpDef gather_elements_op =
    primitive(ir::Op::gather_elements, "gather_elements", check_by<gather_elements_type>, gather_elements_gradient);
constexpr ir::OpDef gather_op{ir::Op::other, "gather", check_by<gather_type>, decompose_gather};
constexpr ir::OpDef slice_update_op =
    primitive(ir::Op::slice_update, "slice_update", check_by<slice_update_type>, slice_update_gradient);

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value concat(const std::vector<Value>& parts, int axis) {
  PUMICE_CHECK(!parts.empty(), "concat: there are no parts");
  const Attributes attributes = ops::axis_attribute("concat", parts[0], axis);
  const TensorType result = ops::concat_type(parts, attributes);
  std::vector<Value> kept = parts;
  std::erase_if(kept, [&](const Value& part) { return part.dim(axis) == 0; });
  if (kept.empty()) return parts[0];
  return kept.size() == 1 ? kept[0] : ops::emit(ops::concat_op, kept, attributes, result);
}

Value gather(const Value& x, const Value& indices, int axis) {
  return ops::emit(ops::gather_op, {x, indices}, ops::axis_attribute("gather", x, axis), ops::gather_type);
}

Value gather_elements(const Value& x, const Value& indices, int axis) {
  axis = ops::checked_axis("gather_elements", x, axis);
  ops::check_present("gather_elements", "indices", indices);
  Value source = x;
  for (int other = 0; other < x.rank() && indices.rank() == x.rank(); ++other) {
    if (other != axis) source = slice(source, other, 0, indices.dim(other));
  }
  return ops::emit(ops::gather_elements_op, {source, indices}, Attributes().set_integer("axis", axis),
                   ops::gather_elements_type);
}

Value slice_update(const Value& x, const Value& update, const Value& start, int axis) {
  const Attributes attributes = ops::axis_attribute("slice_update", x, axis);
  const std::vector<Value> inputs{x, update, start && start.type().elements() == 1 ? reshape(start, {}) : start};
  const TensorType result = ops::slice_update_type(inputs, attributes);
  return update.type().elements() == 0 ? x : ops::emit(ops::slice_update_op, inputs, attributes, result);
}

}  // namespace pumice
