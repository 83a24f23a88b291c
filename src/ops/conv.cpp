#include "ops/window.h"

namespace pumice::ops {
namespace {

template <int axes>
TensorType conv_type(const Values& inputs, const Attributes& attributes) {
  const char* op = axes == 1 ? "conv1d" : "conv2d";
  check_convolution_operands(op, inputs, attributes, axes);
  const Value &x = inputs[0], &weight = inputs[1];
  const std::int64_t groups = attributes.integer("groups");
  PUMICE_CHECK(x.dim(1) % groups == 0 && x.dim(1) / groups == weight.dim(1) && weight.dim(0) % groups == 0,
               "{}: the channels of x {} and the weight {} do not agree for groups = {}", op, describe(x),
               describe(weight), groups);
  if (inputs.size() == 3) check_type(op, "the bias", inputs[2], {x.dtype(), {weight.dim(0)}});
  TensorType result{x.dtype(), {x.dim(0), weight.dim(0)}};
  for (const Window& window : checked_windows(op, attributes, axes)) {
    const auto axis = static_cast<int>(result.shape.size());
    result.shape.push_back(checked_positions(op, x, axis, weight.dim(axis), window));
  }
  return result;
}

void check_conv2d(const Values& inputs, const Attributes& attributes, const Types& results) {
  check_operand_count("conv2d", inputs, 2, 2);
  check_results("conv2d", results, {conv_type<2>(inputs, attributes)});
}

Values conv2d_gradient(const Node& node, const Value& dy) {
  const Value x = node.input(0), weight = node.input(1);
  const std::vector<Window> windows = checked_windows("conv2d", node.attributes(), 2);
  const auto unread = [&](int axis) {
    const Window& window = windows[axis - 2];
    return (window.before + x.dim(axis) + window.after - (weight.dim(axis) - 1) * window.dilation - 1) % window.stride;
  };
  const Window &rows = windows[0], &columns = windows[1];
  const ConvTranspose2dOptions options{.stride = {rows.stride, columns.stride},
                                       .padding = {rows.before, columns.before, rows.after, columns.after},
                                       .dilation = {rows.dilation, columns.dilation},
                                       .output_padding = {unread(2), unread(3)},
                                       .groups = node.attributes().integer("groups")};
  return {conv_transpose2d(dy, weight, options), filter_gradient(x, dy, weight.shape(), node.attributes())};
}

constexpr ir::OpDef conv2d_op = primitive(ir::Op::conv2d, "conv2d", check_conv2d, conv2d_gradient);

Value biased_conv2d(const Value& x, const Value& weight, const Value& bias, const Attributes& attributes) {
  const TensorType type = conv_type<2>(with_optional({x, weight}, bias), attributes);
  const Value sums = x.type().elements() == 0 ? full(x.graph(), type.dtype, type.shape, 0)
                                              : emit(conv2d_op, {x, weight}, attributes, type);
  return bias ? sums + along_axis(bias, 1, 4) : sums;
}

Values decompose_conv1d(const Values& inputs, const Attributes& attributes, const Types& /*results*/) {
  const Value x = unsqueeze(inputs[0], 2);
  const Value weight = unsqueeze(inputs[1], 2);
  return {squeeze(biased_conv2d(x, weight, optional_operand(inputs, 2), with_unit_height("conv1d", attributes)), 2)};
}

constexpr ir::OpDef conv1d_op{ir::Op::other, "conv1d", check_by<conv_type<1>>, decompose_conv1d};

template <class Options>
Attributes conv_attributes(const Options& options) {
  return window_attributes(windows_from(options.stride, options.dilation, options.padding))
      .set_integer("groups", options.groups);
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value conv1d(const Value& x, const Value& weight, const Value& bias, const Conv1dOptions& options) {
  return ops::emit(ops::conv1d_op, ops::with_optional({x, weight}, bias), ops::conv_attributes(options),
                   ops::conv_type<1>);
}

Value conv2d(const Value& x, const Value& weight, const Value& bias, const Conv2dOptions& options) {
  return ops::biased_conv2d(x, weight, bias, ops::conv_attributes(options));
}

}  // namespace pumice
