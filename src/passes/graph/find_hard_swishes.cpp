#include <algorithm>
#include <array>
#include <utility>

#include "ops/activations.h"
#include "passes/graph/passes.h"
#include "passes/graph/rewriter.h"

namespace pumice::passes {
namespace {

bool is_number(const Value& value, float number) {
  const Value source = viewed_value(value);
  return ir::op_of(source) == ir::Op::constant && source.type().elements() == 1 &&
         source.node().constant().to_vector<float>()[0] == number;
}

bool is_hard_sigmoid_of(const Value& x, Value gate) {
  constexpr std::array<std::pair<ir::Op, float>, 4> last_first = {
      {{ir::Op::minimum, 1.0F}, {ir::Op::maximum, 0.0F}, {ir::Op::add, 0.5F}, {ir::Op::multiply, 1.0F / 6}}};
  for (const auto& [op, number] : last_first) {
    if (ir::op_of(gate) != op || !is_number(gate.node().input(1), number)) return false;
    gate = gate.node().input(0);
  }
  return gate.is(x);
}

/// Which operand's hard swish the node is, or -1.
int swished_operand(const Node& node) {
  if (ir::op_of(node) != ir::Op::multiply || node.output().dtype() != DType::f32) return -1;
  if (is_hard_sigmoid_of(node.input(0), node.input(1))) return 0;
  return is_hard_sigmoid_of(node.input(1), node.input(0)) ? 1 : -1;
}

}  // namespace

Graph find_hard_swishes(const Graph& graph, const std::function<bool(const Node&)>& wanted) {
  if (std::ranges::none_of(graph.nodes(), [](const Node& node) { return swished_operand(node) >= 0; })) return graph;
  Rewriter rewriter(graph);
  return rewriter.run([&](const Node& node, const std::vector<Value>& inputs) -> std::vector<Value> {
    if (const int operand = swished_operand(node); operand >= 0) {
      const Value whole = ops::hard_swish(inputs[operand]);
      if (wanted(whole.node())) return {whole};
    }
    return rewriter.copy(node, inputs);
  });
}

}  // namespace pumice::passes
