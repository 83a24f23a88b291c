#include <algorithm>
#include <unordered_set>

#include "passes/plan/passes.h"
#include "plan/kernels/conv.h"
#include "plan/kernels/elementwise.h"
#include "plan/kernels/matmul.h"
#include "plan/kernels/movement.h"
#include "plan/kernels/reduce.h"

namespace pumice::passes {
namespace {

using ir::Op;
using plan::Lowering;
using plan::View;

plan::Lower lowering_of(const Node& node, const plan::Target& target) {
  const Op op = ir::op_of(node);
  if (!node.is_primitive()) return target.lowering_of(node);
  if (ir::is_elementwise(op) || op == Op::gather_elements) return plan::Elementwise::lower;
  if (ir::is_reduction(op)) return plan::Reduce::lower;
  if (op == Op::matmul) return plan::Matmul::lower;
  return op == Op::conv2d ? plan::Conv::lower : plan::lower_movement;
}

bool is_empty(const Value& value) { return value.type().elements() == 0; }

std::vector<View> lower_node(Lowering& lowering, const Node& node) {
  if (ir::op_of(node) == Op::constant) return {lowering.constant(ir::constant_of(node), node.output().shape())};
  const plan::Lower lower = lowering_of(node, lowering.target());
  if (lower == nullptr) fail(ErrorKind::internal, "internal error: there is no kernel for {}", node.op());
  for (const Value& input : node.inputs()) {
    if (is_empty(input) && lower != plan::lower_movement) {
      fail(ErrorKind::unsupported, "{}: operand {} is empty", node.op(), to_string(input.type()));
    }
  }
  return lower(lowering, node);
}

void store_updates(Lowering& lowering, const Graph& graph) {
  std::unordered_set<int> state_storages;
  for (const NamedValue& state : graph.states()) state_storages.insert(lowering[state.value].storage);
  std::vector<std::pair<View, View>> stores;
  for (const NamedValue& next : graph.updates()) {
    View source = lowering[next.value];
    const View state = lowering[ir::state_named(graph, next.name)];
    if (!source || source == state) continue;
    // Another update may overwrite a state before this one has read it.
    const bool reads_a_state = state_storages.contains(source.storage);
    stores.emplace_back(reads_a_state ? lowering.materialize(source, source.dtype) : source, state);
  }
  for (const auto& [source, state] : stores) lowering.copy(source, state);
}

}  // namespace

plan::Plan lower_to_kernels(const Graph& graph, const plan::Target& target) {
  plan::Plan plan{graph.name(), {}, {}, {}};
  Lowering lowering(graph, plan, target);
  int slot = 0;
  for (const auto& list : {graph.inputs(), graph.states()}) {
    for (const NamedValue& leaf : list) {
      if (leaf.value.type().elements() > 0) lowering[leaf.value] = lowering.binding(slot, leaf.value.type());
      ++slot;
    }
  }
  for (const Node& node : graph.nodes()) {
    const Op op = ir::op_of(node);
    if (op == Op::input || op == Op::state || std::ranges::all_of(node.outputs(), is_empty)) continue;
    const std::size_t earlier = plan.storages.size();
    const std::vector<View> results = lower_node(lowering, node);
    for (std::size_t i = earlier; i < plan.storages.size(); ++i) plan.storages[i].origin = ir::origin_of(node);
    for (int i = 0; i < std::ssize(results); ++i) lowering[node.output(i)] = results[i];
  }
  for (const NamedValue& output : graph.outputs()) {
    if (const View& view = lowering[output.value]) lowering.copy(view, lowering.binding(slot, output.value.type()));
    ++slot;
  }
  store_updates(lowering, graph);
  return plan;
}

}  // namespace pumice::passes
