#include "ops/window.h"

namespace pumice::ops {
namespace {

void check_filter_gradient(const Values& inputs, const Attributes& attributes, const Types& results) {
  constexpr const char* op = "filter_gradient";
  check_operand_count(op, inputs, 2, 2);
  const Value &x = inputs[0], &dy = inputs[1];
  check_float(op, "x", x);
  check_rank(op, "x", x, 4, "[N, C, H, W]");
  check_rank(op, "dy", dy, 4, "[N, O, OH, OW]");
  check_type(op, "dy", dy, {x.dtype(), with_size(dy.shape(), 0, x.dim(0))});
  checked_windows(op, attributes, 2);
  const std::int64_t groups = attributes.integer("groups");
  check_option(op, "groups", groups, 1);
  const Integers& taps = checked_list(op, attributes, "kernel", 2);
  check_results(op, results, {{x.dtype(), {dy.dim(1), x.dim(1) / groups, taps[0], taps[1]}}});
}

Values decompose_filter_gradient(const Values& inputs, const Attributes& attributes, const Types& results) {
  const Value &x = inputs[0], &dy = inputs[1];
  const Shape& shape = results[0].shape;
  const std::vector<Window> windows = checked_windows("filter_gradient", attributes, 2);
  const std::int64_t groups = attributes.integer("groups"), positions = dy.dim(0) * dy.dim(2) * dy.dim(3);
  Value taps = pad(x, {windows[0].before, windows[1].before}, {windows[0].after, windows[1].after});
  for (int axis = 2; axis < 4; ++axis) {
    const Window& window = windows[axis - 2];
    taps = crop(unfold(taps, axis, shape[axis], window.stride, window.dilation), axis, 0, dy.dim(axis));
  }
  const Value patches = reshape(transpose(taps, {1, 4, 5, 0, 2, 3}), {groups, -1, positions});
  const Value rows = reshape(transpose(dy, 0, 1), {groups, -1, positions});
  return {reshape(deep_matmul(rows, transpose(patches, 1, 2)), shape)};
}

/// (x, dy), with the attributes of "conv2d" and {kernel}, gives the gradient of the filters.
constexpr ir::OpDef filter_gradient_op{ir::Op::other, "filter_gradient", check_filter_gradient,
                                       decompose_filter_gradient, ir::Half::always};

}  // namespace

Value filter_gradient(const Value& x, const Value& dy, const Shape& shape, const Attributes& attributes) {
  const Attributes own = window_attributes(checked_windows("filter_gradient", attributes, 2))
                             .set_integer("groups", attributes.integer("groups"))
                             .set_integers("kernel", {shape[2], shape[3]});
  return emit(filter_gradient_op, {x, dy}, own, TensorType{x.dtype(), shape});
}

}  // namespace pumice::ops
