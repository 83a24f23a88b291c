// Softmax, its logarithm, and the loss built on that.

#include <limits>

#include "ops/cross_entropy.h"
#include "ops/rules.h"

namespace pumice::ops {
namespace {

/// Logits in f32 with each row's maximum taken off, so that no exponential overflows.
struct ShiftedLogits {
  explicit ShiftedLogits(const Value& logits) : values(as_f32(logits)), peak(max(values, -1, true)) {
    values = values - peak;
  }
  Value log_total() const { return log(sum(exp(values), -1, true)); }

  Value values, peak;
};

TensorType softmax_type(const Values& inputs, const Attributes& /*attributes*/) {
  PUMICE_ASSERT(inputs.size() == 1 && is_float(inputs[0].dtype()) && inputs[0].rank() > 0);
  return inputs[0].type();
}

Values decompose_softmax(const Values& inputs, const Attributes& /*attributes*/, const Types& results) {
  const Value weights = exp(ShiftedLogits(inputs[0]).values);
  return {cast(weights / sum(weights, -1, true), results[0].dtype)};
}

Values decompose_log_softmax(const Values& inputs, const Attributes& /*attributes*/, const Types& results) {
  const ShiftedLogits logits(inputs[0]);
  return {cast(logits.values - logits.log_total(), results[0].dtype)};
}

Values softmax_gradient(const Node& node, const Value& dy) {
  const Value y = as_f32(node.output()), g = as_f32(dy);
  return {cast(y * (g - sum(g * y, -1, true)), dy.dtype())};
}

Values log_softmax_gradient(const Node& node, const Value& dy) {
  const Value g = as_f32(dy);
  return {cast(g - softmax(as_f32(node.input(0))) * sum(g, -1, true), dy.dtype())};
}

constexpr ir::OpDef softmax_op{ir::Op::softmax,   "softmax",         check_by<softmax_type>,
                               decompose_softmax, ir::Half::follows, softmax_gradient};
constexpr ir::OpDef log_softmax_op{ir::Op::other,         "log_softmax",   check_by<softmax_type>,
                                   decompose_log_softmax, ir::Half::never, log_softmax_gradient};

Value emit_along_axis(const ir::OpDef& definition, const Value& x, int axis) {
  check_float(definition.name, "x", x);
  axis = checked_axis(definition.name, x, axis);
  return transpose(emit(definition, {transpose(x, axis, -1)}, {}, softmax_type), axis, -1);
}

constexpr const char* cross_entropy_name = "softmax_cross_entropy";

TensorType cross_entropy_type(const Values& inputs, const Attributes& attributes) {
  check_operand_count(cross_entropy_name, inputs, 2, 2);
  const Value &logits = inputs[0], &targets = inputs[1];
  PUMICE_ASSERT(is_float(logits.dtype()) && logits.rank() == 2 && logits.dim(1) > 0);
  const TensorType classes{DType::i32, {logits.dim(0)}};
  check_type(cross_entropy_name, "targets", targets,
             is_float(targets.dtype()) ? TensorType{targets.dtype(), logits.shape()} : classes);
  const double smoothing = attributes.real("smoothing");
  PUMICE_CHECK(smoothing >= 0 && smoothing <= 1, "{}: label_smoothing must be from 0 to 1, but is {}",
               cross_entropy_name, smoothing);
  // The ends of i32 stand for the i64 classes beyond them.
  const auto ignored = static_cast<double>(attributes.integer("ignore_index"));
  PUMICE_CHECK(ignored > lowest_of(DType::i32) && ignored < highest_of(DType::i32),
               "{}: ignore_index {} does not lie within i32", cross_entropy_name, attributes.integer("ignore_index"));
  return {DType::f32, {logits.dim(0)}};
}

/// [N, 1]. The maximum that was taken off the logits comes back only as far as the targets do not sum to one.
Value dense_loss(const ShiftedLogits& logits, const Value& targets, double smoothing) {
  const auto classes = static_cast<double>(targets.dim(1));
  const Value weights = smoothing > 0 ? targets * (1 - smoothing) + smoothing / classes : targets;
  const Value terms = select(equal(weights, 0), 0, weights * logits.values);
  const Value shortfall = 1 - sum(targets, -1, true);
  const Value missing = select(less(abs(shortfall), target_sum_tolerance), 0, shortfall) * (1 - smoothing);
  return logits.log_total() - sum(terms, -1, true) + logits.peak * missing;
}

/// [N, 1], as `classes` is.
Value class_loss(const ShiftedLogits& logits, const Value& classes, double smoothing, std::int64_t ignore_index) {
  Value loss = logits.log_total();
  if (smoothing < 1) loss = loss - gather_elements(logits.values, classes, 1) * (1 - smoothing);
  if (smoothing > 0) loss = loss - mean(logits.values, -1, true) * smoothing;
  const Value in_range = equal(classes, clamp(classes, 0, static_cast<double>(logits.values.dim(1) - 1)));
  loss = select(in_range, loss, std::numeric_limits<double>::quiet_NaN());
  return select(equal(classes, static_cast<double>(ignore_index)), 0, loss);
}

Values decompose_cross_entropy(const Values& inputs, const Attributes& attributes, const Types& results) {
  const ShiftedLogits logits(inputs[0]);
  const Value& targets = inputs[1];
  const double smoothing = attributes.real("smoothing");
  const Value loss = is_float(targets.dtype())
                         ? dense_loss(logits, as_f32(targets), smoothing)
                         : class_loss(logits, unsqueeze(targets, 1), smoothing, attributes.integer("ignore_index"));
  return {reshape(loss, results[0].shape)};
}

TensorType cross_entropy_backward_type(const Values& inputs, const Attributes& attributes) {
  constexpr const char* op = "softmax_cross_entropy_backward";
  check_operand_count(op, inputs, 3, 3);
  check_type(op, "dy", inputs[2], cross_entropy_type({inputs[0], inputs[1]}, attributes));
  return inputs[0].type();
}

/// dy (softmax - targets)
Values decompose_cross_entropy_backward(const Values& inputs, const Attributes& attributes, const Types& results) {
  const Value &logits = inputs[0], &targets = inputs[1], column = unsqueeze(inputs[2], 1);
  const std::int64_t count = logits.dim(1);
  const double smoothing = attributes.real("smoothing");
  const auto against = [&](const Value& weights, const Value& factor) {
    const Value smoothed = smoothing > 0 ? weights * (1 - smoothing) + smoothing / static_cast<double>(count) : weights;
    return (softmax(as_f32(logits)) - smoothed) * factor;
  };
  if (is_float(targets.dtype())) return {cast(against(as_f32(targets), column), results[0].dtype)};
  const Value classes = unsqueeze(targets, 1);
  const Value factor =
      select(equal(classes, clamp(classes, 0, count - 1)), column, std::numeric_limits<double>::quiet_NaN());
  const Value counted = against(as_f32(equal(iota(logits.graph(), DType::i32, count), classes)), factor);
  return {cast(select(equal(classes, attributes.integer("ignore_index")), 0, counted), results[0].dtype)};
}

/// (logits, targets, f32 dy [N]), with the attributes of the loss, gives the gradient of the logits.
constexpr ir::OpDef cross_entropy_backward_op{ir::Op::other, "softmax_cross_entropy_backward",
                                              check_by<cross_entropy_backward_type>, decompose_cross_entropy_backward};

Values cross_entropy_gradient(const Node& node, const Value& dy) {
  const Value logits = node.input(0), targets = node.input(1);
  const Value d_logits =
      emit(cross_entropy_backward_op, {logits, targets, dy}, node.attributes(), cross_entropy_backward_type);
  if (!is_float(targets.dtype())) return {d_logits};
  const Value factor = unsqueeze(dy, 1) * (node.attributes().real("smoothing") - 1);
  return {d_logits, cast(as_f32(logits) * factor, targets.dtype())};
}

constexpr ir::OpDef cross_entropy_op{ir::Op::softmax_cross_entropy, cross_entropy_name, check_by<cross_entropy_type>,
                                     decompose_cross_entropy,       ir::Half::never,    cross_entropy_gradient};

/// Float [N, C] or i32 [N].
Value target_rows(const Value& logits, const Value& targets) {
  check_present(cross_entropy_name, "targets", targets);
  const Shape rows = without_last(logits.shape());
  const bool dense = is_float(targets.dtype());
  PUMICE_CHECK(dense ? targets.shape() == logits.shape() : is_index(targets.dtype()) && targets.shape() == rows,
               "{}: for logits {}, targets must be floats of that shape or i32 or i64 classes {}, but are {}",
               cross_entropy_name, describe(logits), to_string(rows), describe(targets));
  if (dense) return reshape(targets, {-1, logits.dim(-1)});
  Value classes = reshape(targets, {-1});
  if (classes.dtype() == DType::i32) return classes;
  return cast(clamp(classes, lowest_of(DType::i32), highest_of(DType::i32)), DType::i32);
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value softmax(const Value& x, int axis) { return ops::emit_along_axis(ops::softmax_op, x, axis); }
Value log_softmax(const Value& x, int axis) { return ops::emit_along_axis(ops::log_softmax_op, x, axis); }

Value softmax_cross_entropy(const Value& logits, const Value& targets, const CrossEntropyOptions& options) {
  ops::check_float(ops::cross_entropy_name, "logits", logits);
  PUMICE_CHECK(logits.rank() > 0 && logits.dim(-1) > 0, "{}: logits {} have no classes", ops::cross_entropy_name,
               ops::describe(logits));
  const Value rows = ops::target_rows(logits, targets);
  Attributes attributes;
  attributes.set_real("smoothing", options.label_smoothing).set_integer("ignore_index", options.ignore_index);
  const Value losses = ops::emit(ops::cross_entropy_op, {reshape(logits, {-1, logits.dim(-1)}), rows}, attributes,
                                 ops::cross_entropy_type);
  if (options.reduction == Reduction::none) return reshape(losses, ops::without_last(logits.shape()));
  if (options.reduction == Reduction::sum) return sum(losses);
  if (is_float(rows.dtype())) return mean(losses);
  const Value counted = sum(cast(not_equal(rows, static_cast<double>(options.ignore_index)), DType::i32));
  return sum(losses) / ops::as_f32(counted);
}

}  // namespace pumice
