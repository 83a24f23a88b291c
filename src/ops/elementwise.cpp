// The elementwise primitives, and the comparisons and logic built on them.

#include <array>
#include <numbers>

#include "ops/rules.h"

namespace pumice::ops {
namespace {

using ir::Op;

enum class Domain { floats, numbers, anything };

struct ElementwiseRule {
  ir::OpDef definition;
  std::size_t operands;
  Domain domain;
};

void check_elementwise_node(Op op, const Values& inputs, const Types& results);

Values unary_gradient(Op op, const Value& x, const Value& y, const Value& dy) {
  switch (op) {
    case Op::cast: return {cast(dy, x.dtype())};
    case Op::negate: return {-dy};
    case Op::abs: return {select(equal(x, 0), 0, select(less(x, 0), -dy, dy))};
    case Op::floor:
    case Op::round: return {full(x.graph(), x.dtype(), x.shape(), 0)};
    case Op::sqrt: return {dy / (2 * y)};
    case Op::exp: return {dy * y};
    case Op::log: return {dy / x};
    case Op::sin: return {dy * cos(x)};
    case Op::cos: return {-dy * sin(x)};
    case Op::tanh: return {dy * (1 - y * y)};
    case Op::erf: return {dy * (exp(-(x * x)) * (2 * std::numbers::inv_sqrtpi))};
    default: return {};
  }
}

Values binary_gradient(Op op, const Value& a, const Value& b, const Value& y, const Value& dy) {
  // A tie of `minimum` or `maximum` gives each operand half, as in PyTorch.
  const auto unless = [&](const Value& has_lost) { return select(has_lost, 0, select(equal(a, b), dy * 0.5, dy)); };
  switch (op) {
    case Op::add: return {dy, dy};
    case Op::subtract: return {dy, -dy};
    case Op::multiply: return {dy * b, dy * a};
    case Op::divide: return {dy / b, -dy * (y / b)};
    case Op::remainder: return {dy, dy * round((y - a) / b)};
    case Op::power:
      return {select(equal(b, 0), 0, dy * (b * power(a, b - 1))),
              select(logical_and(equal(a, 0), greater_equal(b, 0)), 0, dy * (y * log(a)))};
    case Op::minimum: return {unless(less(b, a)), unless(less(a, b))};
    case Op::maximum: return {unless(less(a, b)), unless(less(b, a))};
    default: return {};
  }
}

Values elementwise_gradient(const Node& node, const Value& dy) {
  const Values inputs = node.inputs();
  if (inputs.size() == 1) return unary_gradient(ir::op_of(node), inputs[0], node.output(), dy);
  if (inputs.size() == 2) return binary_gradient(ir::op_of(node), inputs[0], inputs[1], node.output(), dy);
  return {{}, select(inputs[0], dy, 0), select(inputs[0], 0, dy)};
}

template <Op op>
constexpr ElementwiseRule elementwise_rule(const char* name, std::size_t operands, Domain domain) {
  constexpr auto check = [](const Values& inputs, const Attributes& /*attributes*/, const Types& results) {
    check_elementwise_node(op, inputs, results);
  };
  return {primitive(op, name, check, elementwise_gradient), operands, domain};
}

/// In the order of `Op`.
constexpr std::array elementwise_rules{
    elementwise_rule<Op::cast>("cast", 1, Domain::anything),
    elementwise_rule<Op::negate>("negate", 1, Domain::numbers),
    elementwise_rule<Op::abs>("abs", 1, Domain::numbers),
    elementwise_rule<Op::floor>("floor", 1, Domain::floats),
    elementwise_rule<Op::round>("round", 1, Domain::floats),
    elementwise_rule<Op::sqrt>("sqrt", 1, Domain::floats),
    elementwise_rule<Op::exp>("exp", 1, Domain::floats),
    elementwise_rule<Op::log>("log", 1, Domain::floats),
    elementwise_rule<Op::sin>("sin", 1, Domain::floats),
    elementwise_rule<Op::cos>("cos", 1, Domain::floats),
    elementwise_rule<Op::tanh>("tanh", 1, Domain::floats),
    elementwise_rule<Op::erf>("erf", 1, Domain::floats),
    elementwise_rule<Op::add>("add", 2, Domain::numbers),
    elementwise_rule<Op::subtract>("subtract", 2, Domain::numbers),
    elementwise_rule<Op::multiply>("multiply", 2, Domain::numbers),
    elementwise_rule<Op::divide>("divide", 2, Domain::numbers),
    elementwise_rule<Op::remainder>("remainder", 2, Domain::numbers),
    elementwise_rule<Op::power>("power", 2, Domain::floats),
    elementwise_rule<Op::minimum>("minimum", 2, Domain::anything),
    elementwise_rule<Op::maximum>("maximum", 2, Domain::anything),
    elementwise_rule<Op::equal>("equal", 2, Domain::anything),
    elementwise_rule<Op::less>("less", 2, Domain::anything),
    elementwise_rule<Op::select>("select", 3, Domain::anything),
};

constexpr const ElementwiseRule& rule_for(Op op) {
  return elementwise_rules[static_cast<int>(op) - static_cast<int>(Op::cast)];
}
static_assert(rule_for(Op::select).definition.op == Op::select);

DType elementwise_dtype(Op op, const Value& last) {
  return op == Op::equal || op == Op::less ? DType::boolean : last.dtype();
}

void check_elementwise_node(Op op, const Values& inputs, const Types& results) {
  const ElementwiseRule& rule = rule_for(op);
  const char* name = rule.definition.name;
  check_operand_count(name, inputs, rule.operands, rule.operands);
  const Value& last = inputs.back();
  if (rule.domain == Domain::floats) check_float(name, "an operand", last);
  PUMICE_CHECK(rule.domain == Domain::anything || last.dtype() != DType::boolean,
               "{}: an operand must hold numbers, but is {}", name, describe(last));
  for (std::size_t i = 0; i + 1 < inputs.size(); ++i) {
    const bool is_condition = op == Op::select && i == 0;
    check_type(name, is_condition ? "the condition" : "an operand", inputs[i],
               {is_condition ? DType::boolean : last.dtype(), last.shape()});
  }
  PUMICE_ASSERT(results.size() == 1);
  check_results(name, results, {{op == Op::cast ? results[0].dtype : elementwise_dtype(op, last), last.shape()}});
}

Value emit_elementwise(Op op, const Values& inputs) {
  const ir::OpDef& definition = rule_for(op).definition;
  check_present(definition.name, "x", inputs.back());
  return emit(definition, inputs, {}, {elementwise_dtype(op, inputs.back()), inputs.back().shape()});
}

/// Two operands as values of one dtype and shape. A `condition` takes part in the shape.
Values aligned_operands(const char* op, const Operand& a, const Operand& b, const Value& condition = {}) {
  if (!a.number()) check_present(op, "an operand", a.value());
  if (!b.number()) check_present(op, "an operand", b.value());
  if (a.value() && b.value()) check_same_dtype(op, a.value(), b.value());
  const Value& typed = a.value() ? a.value() : b.value();
  PUMICE_CHECK(typed || condition, "{}: one operand must be a Value", op);
  const DType dtype = typed ? typed.dtype() : DType::f32;

  Shape shape;
  for (const Value& value : {condition, a.value(), b.value()}) {
    if (value) shape = broadcast_shape(op, shape, value.shape());
  }
  const auto stretched = [&](const Operand& operand) {
    if (!operand.number()) return broadcast_to(operand.value(), shape);
    return detail::filled(op, (typed ? typed : condition).graph(), dtype, shape, operand);
  };
  return {stretched(a), stretched(b)};
}

Value emit_binary(Op op, const Operand& a, const Operand& b) {
  return emit_elementwise(op, aligned_operands(rule_for(op).definition.name, a, b));
}

/// NaN is neither less, equal nor greater, so floats cannot negate the opposite comparison.
Value at_most(const Value& a, const Value& b) {
  return is_float(a.dtype()) ? logical_or(less(a, b), equal(a, b)) : logical_not(less(b, a));
}

const Value& checked_bool(const char* op, const Value& x) {
  check_present(op, "an operand", x);
  PUMICE_CHECK(x.dtype() == DType::boolean, "{}: an operand must be bool, but is {}", op, describe(x));
  return x;
}

Values aligned_bools(const char* op, const Value& a, const Value& b) {
  return aligned_operands(op, checked_bool(op, a), checked_bool(op, b));
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value cast(const Value& x, DType dtype) {
  ops::check_present("cast", "x", x);
  return x.dtype() == dtype ? x : ops::emit(ops::rule_for(ir::Op::cast).definition, {x}, {}, {dtype, x.shape()});
}

Value negate(const Value& x) { return ops::emit_elementwise(ir::Op::negate, {x}); }
Value abs(const Value& x) { return ops::emit_elementwise(ir::Op::abs, {x}); }
Value floor(const Value& x) { return ops::emit_elementwise(ir::Op::floor, {x}); }
Value round(const Value& x) { return ops::emit_elementwise(ir::Op::round, {x}); }
Value sqrt(const Value& x) { return ops::emit_elementwise(ir::Op::sqrt, {x}); }
Value exp(const Value& x) { return ops::emit_elementwise(ir::Op::exp, {x}); }
Value log(const Value& x) { return ops::emit_elementwise(ir::Op::log, {x}); }
Value sin(const Value& x) { return ops::emit_elementwise(ir::Op::sin, {x}); }
Value cos(const Value& x) { return ops::emit_elementwise(ir::Op::cos, {x}); }
Value tanh(const Value& x) { return ops::emit_elementwise(ir::Op::tanh, {x}); }
Value erf(const Value& x) { return ops::emit_elementwise(ir::Op::erf, {x}); }

Value ceil(const Value& x) {
  ops::check_float("ceil", "x", x);
  return -floor(-x);
}

Value rsqrt(const Value& x) {
  ops::check_float("rsqrt", "x", x);
  return 1 / sqrt(x);
}

Value add(const Operand& a, const Operand& b) { return ops::emit_binary(ir::Op::add, a, b); }
Value subtract(const Operand& a, const Operand& b) { return ops::emit_binary(ir::Op::subtract, a, b); }
Value multiply(const Operand& a, const Operand& b) { return ops::emit_binary(ir::Op::multiply, a, b); }
Value divide(const Operand& a, const Operand& b) { return ops::emit_binary(ir::Op::divide, a, b); }
Value remainder(const Operand& a, const Operand& b) { return ops::emit_binary(ir::Op::remainder, a, b); }
Value power(const Operand& a, const Operand& b) { return ops::emit_binary(ir::Op::power, a, b); }
Value minimum(const Operand& a, const Operand& b) { return ops::emit_binary(ir::Op::minimum, a, b); }
Value maximum(const Operand& a, const Operand& b) { return ops::emit_binary(ir::Op::maximum, a, b); }
Value equal(const Operand& a, const Operand& b) { return ops::emit_binary(ir::Op::equal, a, b); }
Value less(const Operand& a, const Operand& b) { return ops::emit_binary(ir::Op::less, a, b); }

Value clamp(const Value& x, const Operand& low, const Operand& high) {
  const Value raised = ops::emit_elementwise(ir::Op::maximum, ops::aligned_operands("clamp", x, low));
  return ops::emit_elementwise(ir::Op::minimum, ops::aligned_operands("clamp", raised, high));
}

Value not_equal(const Operand& a, const Operand& b) {
  return logical_not(ops::emit_elementwise(ir::Op::equal, ops::aligned_operands("not_equal", a, b)));
}

Value greater(const Operand& a, const Operand& b) {
  const ops::Values pair = ops::aligned_operands("greater", a, b);
  return less(pair[1], pair[0]);
}

Value less_equal(const Operand& a, const Operand& b) {
  const ops::Values pair = ops::aligned_operands("less_equal", a, b);
  return ops::at_most(pair[0], pair[1]);
}

Value greater_equal(const Operand& a, const Operand& b) {
  const ops::Values pair = ops::aligned_operands("greater_equal", a, b);
  return ops::at_most(pair[1], pair[0]);
}

Value logical_not(const Value& x) { return equal(ops::checked_bool("logical_not", x), 0); }

Value logical_and(const Value& a, const Value& b) {
  return ops::emit_elementwise(ir::Op::minimum, ops::aligned_bools("logical_and", a, b));
}

Value logical_or(const Value& a, const Value& b) {
  return ops::emit_elementwise(ir::Op::maximum, ops::aligned_bools("logical_or", a, b));
}

Value logical_xor(const Value& a, const Value& b) {
  return logical_not(ops::emit_elementwise(ir::Op::equal, ops::aligned_bools("logical_xor", a, b)));
}

Value select(const Value& condition, const Operand& if_true, const Operand& if_false) {
  ops::check_present("select", "the condition", condition);
  const ops::Values pair = ops::aligned_operands("select", if_true, if_false, condition);
  return ops::emit_elementwise(ir::Op::select, {broadcast_to(condition, pair[0].shape()), pair[0], pair[1]});
}

}  // namespace pumice
