#include "ops/rules.h"

namespace pumice::ops {
namespace {

Attributes norm_attributes(const char* op, const NormOptions& options) {
  PUMICE_CHECK(options.epsilon >= 0, "{}: epsilon must be at least 0, but is {}", op, options.epsilon);
  return Attributes().set_real("epsilon", options.epsilon);
}

/// `given`, or else a constant of one `value` for each entry of x's `axis`.
Value or_filled(const Value& given, const Value& x, int axis, float value) {
  if (given) return given;
  return x.graph().constant(Tensor({x.dim(axis)}, std::vector<float>(x.dim(axis), value)).to(x.dtype()));
}

/// (x) or (x, gain, bias).
Values affine_operands(const char* op, const Value& x, int axis, const Value& gain, const Value& bias) {
  if (!gain && !bias) return {x};
  checked_axis(op, x, axis);
  return {x, or_filled(gain, x, axis, 1), or_filled(bias, x, axis, 0)};
}

void check_affine_operands(const char* op, const Values& inputs, int axis) {
  PUMICE_ASSERT(inputs.size() == 1 || inputs.size() == 3);
  const Value& x = inputs[0];
  check_float(op, "x", x);
  check_min_rank(op, "x", x, axis < 0 ? 1 : 2);
  if (inputs.size() == 1) return;
  check_type(op, "the gain", inputs[1], {x.dtype(), {x.dim(axis)}});
  check_type(op, "the bias", inputs[2], {x.dtype(), {x.dim(axis)}});
}

TensorType layer_norm_type(const Values& inputs, const Attributes& /*attributes*/) {
  check_affine_operands("layer_norm", inputs, -1);
  return inputs[0].type();
}

Values decompose_layer_norm(const Values& inputs, const Attributes& attributes, const Types& results) {
  const Value x = as_f32(inputs[0]);
  const Value centred = x - mean(x, -1, true);
  Value y = centred * rsqrt(mean(centred * centred, -1, true) + attributes.real("epsilon"));
  if (inputs.size() == 3) y = y * as_f32(inputs[1]);
  if (inputs.size() == 3) y = y + as_f32(inputs[2]);
  return {cast(y, results[0].dtype)};
}

TensorType layer_norm_backward_type(const Values& inputs, const Attributes& /*attributes*/) {
  constexpr const char* op = "layer_norm_backward";
  check_operand_count(op, inputs, 2, 3);
  const Value& x = inputs[0];
  check_type(op, "dy", inputs[1], x.type());
  if (inputs.size() == 3) check_type(op, "the gain", inputs[2], {x.dtype(), {x.dim(-1)}});
  return x.type();
}

/// With n = (x - mean) / deviation and g = dy gain: dx = (g - mean(g) - n mean(g n)) / deviation.
Values decompose_layer_norm_backward(const Values& inputs, const Attributes& attributes, const Types& results) {
  const Value x = as_f32(inputs[0]), centred = x - mean(x, -1, true);
  const Value inverse_variance = 1 / (mean(centred * centred, -1, true) + attributes.real("epsilon"));
  const Value g = inputs.size() == 3 ? as_f32(inputs[1]) * as_f32(inputs[2]) : as_f32(inputs[1]);
  const Value slope = mean(g * centred, -1, true) * inverse_variance;
  return {cast((g - mean(g, -1, true) - centred * slope) * sqrt(inverse_variance), results[0].dtype)};
}

/// (x, dy) or (x, dy, gain) {epsilon} gives dx.
constexpr ir::OpDef layer_norm_backward_op{ir::Op::other, "layer_norm_backward", check_by<layer_norm_backward_type>,
                                           decompose_layer_norm_backward, ir::Half::follows};

Values layer_norm_gradient(const Node& node, const Value& dy) {
  const Value x = node.input(0), gain = optional_operand(node.inputs(), 1);
  const Value dx =
      emit(layer_norm_backward_op, with_optional({x, dy}, gain), node.attributes(), layer_norm_backward_type);
  if (!gain) return {dx};
  const Value normalised = layer_norm(x, {.epsilon = node.attributes().real("epsilon")});
  const auto over_rows = [&](const Value& terms) { return cast(sum(reshape(terms, {-1, x.dim(-1)}), 0), dy.dtype()); };
  return {dx, over_rows(as_f32(dy) * as_f32(normalised)), over_rows(dy)};
}

TensorType batch_norm_type(const Values& inputs, const Attributes& /*attributes*/) {
  check_operand_count("batch_norm", inputs, 5, 5);
  const Value& x = inputs[0];
  check_affine_operands("batch_norm", {x}, 1);
  auto operand = inputs.begin();
  for (const char* name : {"the mean", "the variance", "the gain", "the bias"}) {
    ++operand;
    check_float("batch_norm", name, *operand);
    check_type("batch_norm", name, *operand, {operand->dtype(), {x.dim(1)}});
  }
  return x.type();
}

Values decompose_batch_norm(const Values& inputs, const Attributes& attributes, const Types& results) {
  // A 16-bit x times the scale, or the shift, may be far larger than their sum.
  std::optional<ir::KeepF32> keep;
  if (inputs[0].dtype() != DType::f32) keep.emplace(inputs[0].graph());
  const Value deviation = sqrt(as_f32(inputs[2]) + attributes.real("epsilon"));
  const Value scale = as_f32(inputs[3]) / deviation;
  const Value scaled_mean = as_f32(inputs[1]) * scale;
  const Value shift = along_axis(as_f32(inputs[4]) - scaled_mean, 1, inputs[0].rank());
  const Value x = as_f32(inputs[0]);
  return {cast(x * along_axis(scale, 1, x.rank()) + shift, results[0].dtype)};
}

TensorType group_norm_type(const Values& inputs, const Attributes& attributes) {
  check_affine_operands("group_norm", inputs, 1);
  const std::int64_t groups = attributes.integer("groups");
  PUMICE_CHECK(groups > 0 && inputs[0].dim(1) % groups == 0, "group_norm: {} groups do not divide the channels of {}",
               groups, describe(inputs[0]));
  return inputs[0].type();
}

TensorType instance_norm_type(const Values& inputs, const Attributes& /*attributes*/) {
  check_affine_operands("instance_norm", inputs, 1);
  check_min_rank("instance_norm", "x", inputs[0], 3);
  return inputs[0].type();
}

Value normalized_in_groups(const Values& inputs, std::int64_t groups, double epsilon) {
  const Value& x = inputs[0];
  Value y = reshape(layer_norm(reshape(x, {x.dim(0), groups, -1}), {.epsilon = epsilon}), x.shape());
  if (inputs.size() == 1) return y;
  const Value scaled = y * along_axis(inputs[1], 1, x.rank());
  return scaled + along_axis(inputs[2], 1, x.rank());
}

Values decompose_group_norm(const Values& inputs, const Attributes& attributes, const Types& /*results*/) {
  return {normalized_in_groups(inputs, attributes.integer("groups"), attributes.real("epsilon"))};
}

Values decompose_instance_norm(const Values& inputs, const Attributes& attributes, const Types& /*results*/) {
  return {normalized_in_groups(inputs, inputs[0].dim(1), attributes.real("epsilon"))};
}

constexpr ir::OpDef layer_norm_op{ir::Op::layer_norm,   "layer_norm",      check_by<layer_norm_type>,
                                  decompose_layer_norm, ir::Half::follows, layer_norm_gradient};
constexpr ir::OpDef batch_norm_op{ir::Op::other, "batch_norm", check_by<batch_norm_type>, decompose_batch_norm};
constexpr ir::OpDef group_norm_op{ir::Op::other, "group_norm", check_by<group_norm_type>, decompose_group_norm};
constexpr ir::OpDef instance_norm_op{ir::Op::other, "instance_norm", check_by<instance_norm_type>,
                                     decompose_instance_norm};

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value layer_norm(const Value& x, const Value& gain, const Value& bias, const NormOptions& options) {
  return ops::emit(ops::layer_norm_op, ops::affine_operands("layer_norm", x, -1, gain, bias),
                   ops::norm_attributes("layer_norm", options), ops::layer_norm_type);
}

Value batch_norm(const Value& x, const Value& running_mean, const Value& running_variance, const Value& gain,
                 const Value& bias, const NormOptions& options) {
  ops::check_min_rank("batch_norm", "x", x, 2);
  return ops::emit(ops::batch_norm_op,
                   {x, running_mean, running_variance, ops::or_filled(gain, x, 1, 1), ops::or_filled(bias, x, 1, 0)},
                   ops::norm_attributes("batch_norm", options), ops::batch_norm_type);
}

Value group_norm(const Value& x, std::int64_t groups, const Value& gain, const Value& bias,
                 const NormOptions& options) {
  return ops::emit(ops::group_norm_op, ops::affine_operands("group_norm", x, 1, gain, bias),
                   ops::norm_attributes("group_norm", options).set_integer("groups", groups), ops::group_norm_type);
}

Value instance_norm(const Value& x, const Value& gain, const Value& bias, const NormOptions& options) {
  return ops::emit(ops::instance_norm_op, ops::affine_operands("instance_norm", x, 1, gain, bias),
                   ops::norm_attributes("instance_norm", options), ops::instance_norm_type);
}

Value layer_norm(const Value& x, const NormOptions& options) { return layer_norm(x, {}, {}, options); }
Value instance_norm(const Value& x, const NormOptions& options) { return instance_norm(x, {}, {}, options); }

Value group_norm(const Value& x, std::int64_t groups, const NormOptions& options) {
  return group_norm(x, groups, {}, {}, options);
}

}  // namespace pumice
