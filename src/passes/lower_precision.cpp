#include <pumice/ops.h>

#include <algorithm>
#include <cmath>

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

bool overflows_half(double x) { return std::isfinite(x) && std::abs(x) > 65504; }

/// Whether f16 would turn no entry, such as a mask's -1e9, into an infinity, nor lose a lone epsilon.
bool is_constant_that_fits(const Value& value) {
  const ir::ConstantPtr constant = ir::constant_of(viewed_value(value).node());
  if (constant == nullptr) return false;
  if (constant->stored.dtype == DType::f16) return true;
  const std::vector<float> entries = constant->load().to_vector<float>();
  const bool is_tiny = entries.size() == 1 && entries[0] != 0 && std::abs(entries[0]) < 0x1p-14F;
  return !is_tiny && std::ranges::none_of(entries, overflows_half);
}

/// Ops whose results stay near the range of their operands. Squares, quotients, exponentials and sums do not.
bool is_safe_in_half(const Node& node, const std::vector<Value>& inputs) {
  using ir::Op;
  switch (const Op op = ir::op_of(node)) {
    case Op::multiply: return !viewed_value(inputs[0]).is(viewed_value(inputs[1]));
    case Op::pad: return !overflows_half(node.attributes().real("value"));
    case Op::add:
    case Op::subtract:
    case Op::negate:
    case Op::abs:
    case Op::tanh:
    case Op::minimum:
    case Op::maximum:
    case Op::reduce_max:
    case Op::concat:
    case Op::softmax:
    case Op::layer_norm: return true;
    default: return ir::is_activation(op);
  }
}

/// Tensor cores gain nothing on these, and they make angles, such as positions times frequencies, that f16 would ruin.
bool is_shallow_product_of_floats(const std::vector<Value>& inputs) {
  constexpr std::int64_t deepest = 4;
  return inputs[0].dim(-1) <= deepest && std::ranges::none_of(inputs, is_widened_half);
}

bool should_lower(const Node& node, const std::vector<Value>& inputs) {
  if (node.output().dtype() != DType::f32 || ir::origin_of(node)->keeps_f32) return false;
  const ir::Op op = ir::op_of(node);
  if (op == ir::Op::matmul) return !is_shallow_product_of_floats(inputs);
  if (op == ir::Op::conv2d || op == ir::Op::attention) return true;
  const auto fits = [](const Value& input) { return is_widened_half(input) || is_constant_that_fits(input); };
  return is_safe_in_half(node, inputs) && std::ranges::any_of(inputs, is_widened_half) &&
         std::ranges::all_of(inputs, fits);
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
