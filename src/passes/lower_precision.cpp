#include <pumice/ops.h>

#include <algorithm>

#include "passes/graph_passes.h"
#include "passes/rewriter.h"

// Every lowered node is followed by a cast back to f32, so each rewritten value keeps its type. A lowered reader
// looks through that cast, and those that nothing reads die.

namespace pumice::passes {
namespace {

bool is_widened_half(const Value& value) {
  const Value source = viewed_value(value);
  return ir::op_of(source) == ir::Op::cast && source.dtype() == DType::f32 &&
         source.node().input(0).dtype() == DType::f16;
}

/// Casts below the views, where the data is smallest and still in its own layout.
Value as_half(const Value& value) {
  if (value.dtype() != DType::f32) return value;
  const Node node = value.node();
  if (ir::is_view(ir::op_of(node))) {
    return ir::append(ir::definition_of(node), {as_half(node.input(0))}, node.attributes(),
                      {{DType::f16, value.shape()}})[0];
  }
  return is_widened_half(value) ? node.input(0) : cast(value, DType::f16);
}

/// Ops whose results stay near the range of their operands. Squares, quotients, exponentials and sums do not.
bool is_safe_in_half(const Node& node, const std::vector<Value>& inputs) {
  using ir::Op;
  switch (const Op op = ir::op_of(node)) {
    case Op::multiply: return !viewed_value(inputs[0]).is(viewed_value(inputs[1]));
    case Op::add:
    case Op::subtract:
    case Op::negate:
    case Op::abs:
    case Op::tanh:
    case Op::minimum:
    case Op::maximum:
    case Op::reduce_max:
    case Op::concat:
    case Op::pad:
    case Op::softmax:
    case Op::layer_norm: return true;
    default: return ir::is_activation(op);
  }
}

bool should_lower(const Node& node, const std::vector<Value>& inputs) {
  if (node.output().dtype() != DType::f32) return false;
  const ir::Op op = ir::op_of(node);
  if (op == ir::Op::matmul || op == ir::Op::conv2d || op == ir::Op::attention) return true;
  const auto is_half_or_constant = [](const Value& input) {
    return is_widened_half(input) || ir::op_of(viewed_value(input)) == ir::Op::constant;
  };
  return is_safe_in_half(node, inputs) && std::ranges::any_of(inputs, is_widened_half) &&
         std::ranges::all_of(inputs, is_half_or_constant);
}

}  // namespace

Graph lower_precision(const Graph& graph) {
  // Folding first computes derived weights, such as a batch norm's scale, in f32.
  Rewriter rewriter(fold_constants(graph));
  return rewriter.run([&](const Node& node, const std::vector<Value>& inputs) -> std::vector<Value> {
    if (!should_lower(node, inputs)) return rewriter.copy(node, inputs);
    std::vector<Value> halves(inputs.size());
    std::ranges::transform(inputs, halves.begin(), as_half);
    const TensorType result{DType::f16, node.output().shape()};
    return {cast(ir::append(ir::definition_of(node), halves, node.attributes(), {result})[0], DType::f32)};
  });
}

}  // namespace pumice::passes
