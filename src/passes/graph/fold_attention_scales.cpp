#include <algorithm>
#include <cmath>
#include <optional>

#include "passes/graph/passes.h"
#include "passes/graph/rewriter.h"

namespace pumice::passes {
namespace {

std::optional<float> factor_in(const Value& value) {
  const Value source = ir::viewed_value(value);
  if (ir::op_of(source) != ir::Op::constant || source.type().elements() != 1) return std::nullopt;
  const float factor = source.node().constant().to_vector<float>()[0];
  return std::isnormal(factor) ? std::optional(factor) : std::nullopt;
}

/// `value` without the numbers that it was multiplied by on its way through views. They go into `scale`.
Value unscaled(const Value& value, double& scale, int depth = 0) {
  constexpr int deepest = 16;
  const Node node = value.node();
  if (depth == deepest) return value;
  if (ir::is_view(ir::op_of(node))) {
    const Value source = unscaled(node.input(0), scale, depth + 1);
    if (source.is(node.input(0))) return value;
    return ir::append(ir::definition_of(node), {source}, node.attributes(), {value.type()})[0];
  }
  for (int i = 0; i < 2 && ir::op_of(node) == ir::Op::multiply; ++i) {
    if (const std::optional<float> factor = factor_in(node.input(i))) {
      scale *= *factor;
      return unscaled(node.input(1 - i), scale, depth + 1);
    }
  }
  return value;
}

}  // namespace

Graph fold_attention_scales(const Graph& graph) {
  if (std::ranges::count(graph.nodes(), ir::Op::attention, [](const Node& node) { return ir::op_of(node); }) == 0) {
    return graph;
  }
  Rewriter rewriter(graph);
  return rewriter.run([&](const Node& node, std::vector<Value> inputs) {
    if (ir::op_of(node) != ir::Op::attention) return rewriter.copy(node, inputs);
    Attributes attributes = node.attributes();
    double scale = attributes.real("scale");
    for (const int i : {0, 1}) inputs[i] = unscaled(inputs[i], scale);
    return ir::append(ir::definition_of(node), inputs, attributes.set_real("scale", scale), ir::result_types(node));
  });
}

}  // namespace pumice::passes
