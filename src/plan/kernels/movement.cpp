#include "plan/kernels/movement.h"

#include <algorithm>

#include "plan/kernels/elementwise.h"

namespace pumice::plan {
namespace {

using ir::Op;

View part_of(const View& whole, int axis, std::int64_t start, std::int64_t count) {
  const std::optional<View> part = sliced(whole, axis, start, count);
  if (!part) fail(ErrorKind::internal, "internal error: a dense view could not be sliced");
  return *part;
}

View lower_slice(Lowering& lowering, const Node& node) {
  const Shape& starts = node.attributes().integers("starts");
  const Shape& steps = node.attributes().integers("steps");
  const Shape& shape = node.output().shape();
  View view = lowering[node.input(0)];
  for (int axis = 0; axis < view.rank();) {
    if (const std::optional<View> part = sliced(view, axis, starts[axis], shape[axis], steps[axis])) {
      view = *part;
      ++axis;
    } else {
      view = lowering.materialize(view, view.dtype, memory_order(view));
    }
  }
  // Only elementwise kernels walk backwards. This copy joins any of them that reads it.
  const bool reverses = std::ranges::any_of(steps, [](std::int64_t step) { return step < 0; });
  return reverses ? lowering.materialize(view, view.dtype, memory_order(view)) : view;
}

View lower_unfold(Lowering& lowering, const Node& node) {
  const Attributes& attributes = node.attributes();
  const auto axis = static_cast<int>(attributes.integer("axis"));
  View view = lowering[node.input(0)];
  if (!view.is_flat(axis)) view = lowering.materialize(view, view.dtype, memory_order(view));
  const std::int64_t stride = view.stride(axis);
  view.axes[axis] = simplified({{node.output().dim(axis), stride * attributes.integer("step")}});
  view.axes.push_back(simplified({{node.output().dim(-1), stride * attributes.integer("dilation")}}));
  return view;
}

View lower_concat(Lowering& lowering, const Node& node) {
  const auto axis = static_cast<int>(node.attributes().integer("axis"));
  const View& first = lowering[node.input(0)];
  View result = lowering.temporary(node.output().dtype(), node.output().shape(), first ? memory_order(first) : Shape{});
  std::int64_t start = 0;
  for (const Value& part : node.inputs()) {
    if (lowering[part]) lowering.copy(lowering[part], part_of(result, axis, start, part.dim(axis)));
    start += part.dim(axis);
  }
  return result;
}

View lower_pad(Lowering& lowering, const Node& node) {
  const Value x = node.input(0);
  const Shape& before = node.attributes().integers("before");
  const double value = node.attributes().real("value");
  const Instruction filler =
      is_float(x.dtype()) ? constant_instruction(Tensor(Shape{}, {static_cast<float>(value)}).to(x.dtype()), x.dtype())
                          : constant_instruction(Tensor(Shape{}, Shape{static_cast<std::int64_t>(value)}), x.dtype());
  const auto fill = [&](const View& region) { lowering.emit(Elementwise{{}, {filler}, region}); };

  // Only this order is kept: `conv_to_matmul` counts on its padding to carry out a transposition.
  const bool is_channels_last = lowering[x] && memory_order(lowering[x]) == channels_last_order();
  View result =
      lowering.temporary(x.dtype(), node.output().shape(), is_channels_last ? channels_last_order() : Shape{});
  if (!lowering[x]) {
    fill(result);
    return result;
  }
  View interior = result;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const std::int64_t end = before[axis] + x.dim(axis);
    if (before[axis] > 0) fill(part_of(interior, axis, 0, before[axis]));
    if (end < result.size(axis)) fill(part_of(interior, axis, end, result.size(axis) - end));
    interior = part_of(interior, axis, before[axis], x.dim(axis));
  }
  lowering.copy(lowering[x], interior);
  return result;
}

View lower_slice_update(Lowering& lowering, const Node& node) {
  const auto axis = static_cast<int>(node.attributes().integer("axis"));
  const Value update = node.input(1);
  View result = lowering.writable(node, 0);
  if (lowering[update]) {
    emit_elementwise(lowering, {{lowering[update]},
                                copy_program(update.dtype()),
                                part_of(result, axis, 0, update.dim(axis)),
                                lowering[node.input(2)],
                                result.stride(axis),
                                result.size(axis) - update.dim(axis),
                                result});
  }
  return result;
}

}  // namespace

std::vector<View> lower_movement(Lowering& lowering, const Node& node) {
  const View& x = lowering[node.input(0)];
  switch (ir::op_of(node)) {
    case Op::reshape: return {lowering.reshape(x, node.output().shape())};
    case Op::transpose: return {transposed(x, node.attributes().integers("order"))};
    case Op::broadcast: return {broadcast_to(x, node.output().shape())};
    case Op::slice: return {lower_slice(lowering, node)};
    case Op::unfold: return {lower_unfold(lowering, node)};
    case Op::concat: return {lower_concat(lowering, node)};
    case Op::pad: return {lower_pad(lowering, node)};
    default: return {lower_slice_update(lowering, node)};
  }
}

}  // namespace pumice::plan
