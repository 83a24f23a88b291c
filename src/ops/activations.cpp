#include "ops/activations.h"

#include <cmath>
#include <numbers>

#include "ops/rules.h"

namespace pumice::ops {
namespace {

using Formula = Value (*)(const Value& x, const Attributes& attributes);

Value relu_formula(const Value& x, const Attributes& /*attributes*/) { return maximum(x, 0); }
Value sigmoid_formula(const Value& x, const Attributes& /*attributes*/) { return 1 / (1 + exp(-x)); }
Value silu_formula(const Value& x, const Attributes& /*attributes*/) { return x / (1 + exp(-x)); }

Value hard_swish_formula(const Value& x, const Attributes& /*attributes*/) {
  return x * clamp(x * (1.0 / 6) + 0.5, 0, 1);
}

Value leaky_relu_formula(const Value& x, const Attributes& attributes) {
  return select(greater(x, 0), x, x * attributes.real("alpha"));
}

Value elu_formula(const Value& x, const Attributes& attributes) {
  return select(greater(x, 0), x, (exp(x) - 1) * attributes.real("alpha"));
}

Value gelu_formula(const Value& x, const Attributes& /*attributes*/) {
  return x * 0.5 * (1 + erf(x * (1 / std::numbers::sqrt2)));
}

Value gelu_tanh_formula(const Value& x, const Attributes& /*attributes*/) {
  const double slope = std::sqrt(2 / std::numbers::pi);
  return x * 0.5 * (1 + tanh(x * (slope + x * x * (slope * 0.044715))));
}

Value softplus_formula(const Value& x, const Attributes& /*attributes*/) {
  // 1 + e drops the digits of a small e, so there the series of log(1 + e) takes over.
  const Value e = exp(-abs(x));
  return maximum(x, 0) + select(less(e, 1.0 / 64), e * (1 - e * (0.5 - e * (1.0 / 3))), log(1 + e));
}

// Each gives dx. Through the formulas, an exponential that overflows in a branch not taken would give NaN.
using Derivative = Value (*)(const Node& node, const Value& x, const Value& dy);

Value relu_derivative(const Node& /*node*/, const Value& x, const Value& dy) { return select(greater(x, 0), dy, 0); }
Value softplus_derivative(const Node& /*node*/, const Value& x, const Value& dy) { return dy * sigmoid(x); }

Value sigmoid_derivative(const Node& node, const Value& /*x*/, const Value& dy) {
  return dy * (node.output() * (1 - node.output()));
}

Value silu_derivative(const Node& /*node*/, const Value& x, const Value& dy) {
  const Value gate = sigmoid(x);
  return dy * (gate * (1 + x * (1 - gate)));
}

Value leaky_relu_derivative(const Node& node, const Value& x, const Value& dy) {
  return select(greater(x, 0), dy, dy * node.attributes().real("alpha"));
}

Value elu_derivative(const Node& node, const Value& x, const Value& dy) {
  return select(greater(x, 0), dy, dy * (exp(x) * node.attributes().real("alpha")));
}

Value gelu_derivative(const Node& /*node*/, const Value& x, const Value& dy) {
  const Value z = x * (1 / std::numbers::sqrt2);
  return dy * (0.5 * (1 + erf(z)) + z * exp(-(z * z)) * std::numbers::inv_sqrtpi);
}

template <Derivative derivative>
Values activation_gradient(const Node& node, const Value& dy) {
  return {derivative(node, node.input(0), dy)};
}

TensorType activation_type(const Values& inputs, const Attributes& /*attributes*/) {
  PUMICE_ASSERT(inputs.size() == 1 && is_float(inputs[0].dtype()));
  return inputs[0].type();
}

template <Formula formula>
Values decompose_activation(const Values& inputs, const Attributes& attributes, const Types& results) {
  return {cast(formula(as_f32(inputs[0]), attributes), results[0].dtype)};
}

template <Formula formula>
constexpr ir::OpDef activation_op(ir::Op op, const char* name, decltype(ir::OpDef::gradient) gradient = nullptr) {
  return {op,
          name,
          check_by<activation_type>,
          decompose_activation<formula>,
          ir::is_activation(op) ? ir::Half::follows : ir::Half::never,
          gradient};
}

constexpr ir::OpDef relu_op = activation_op<relu_formula>(ir::Op::relu, "relu", activation_gradient<relu_derivative>);
constexpr ir::OpDef leaky_relu_op =
    activation_op<leaky_relu_formula>(ir::Op::leaky_relu, "leaky_relu", activation_gradient<leaky_relu_derivative>);
constexpr ir::OpDef elu_op = activation_op<elu_formula>(ir::Op::elu, "elu", activation_gradient<elu_derivative>);
constexpr ir::OpDef gelu_op = activation_op<gelu_formula>(ir::Op::gelu, "gelu", activation_gradient<gelu_derivative>);
constexpr ir::OpDef gelu_tanh_op = activation_op<gelu_tanh_formula>(ir::Op::other, "gelu_tanh");
constexpr ir::OpDef sigmoid_op =
    activation_op<sigmoid_formula>(ir::Op::sigmoid, "sigmoid", activation_gradient<sigmoid_derivative>);
constexpr ir::OpDef silu_op = activation_op<silu_formula>(ir::Op::silu, "silu", activation_gradient<silu_derivative>);
constexpr ir::OpDef hard_swish_op = activation_op<hard_swish_formula>(ir::Op::hard_swish, "hard_swish");
constexpr ir::OpDef softplus_op =
    activation_op<softplus_formula>(ir::Op::other, "softplus", activation_gradient<softplus_derivative>);

Value emit_activation(const ir::OpDef& definition, const Value& x, const Attributes& attributes = {}) {
  check_float(definition.name, "x", x);
  return emit(definition, {x}, attributes, x.type());
}

}  // namespace

Value hard_swish(const Value& x) { return emit_activation(hard_swish_op, x); }

}  // namespace pumice::ops

namespace pumice {

Value relu(const Value& x) { return x && !is_float(x.dtype()) ? maximum(x, 0) : ops::emit_activation(ops::relu_op, x); }
Value gelu(const Value& x) { return ops::emit_activation(ops::gelu_op, x); }
Value gelu_tanh(const Value& x) { return ops::emit_activation(ops::gelu_tanh_op, x); }
Value sigmoid(const Value& x) { return ops::emit_activation(ops::sigmoid_op, x); }
Value silu(const Value& x) { return ops::emit_activation(ops::silu_op, x); }
Value softplus(const Value& x) { return ops::emit_activation(ops::softplus_op, x); }

Value leaky_relu(const Value& x, double negative_slope) {
  return ops::emit_activation(ops::leaky_relu_op, x, Attributes().set_real("alpha", negative_slope));
}

Value elu(const Value& x, double alpha) {
  return ops::emit_activation(ops::elu_op, x, Attributes().set_real("alpha", alpha));
}

}  // namespace pumice
