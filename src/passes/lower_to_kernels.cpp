#include <algorithm>
#include <climits>
#include <unordered_set>

#include "passes/lowering.h"
#include "passes/plan_passes.h"
#include "passes/rewriter.h"

namespace pumice::passes {

using ir::Op;
using plan::View;

Lowering::Lowering(const Graph& graph, plan::Plan& plan, const plan::Target& target)
    : Builder(plan, target),
      views_(graph.value_count()),
      last_reader_(graph.value_count()),
      is_updated_state_(graph.value_count()) {
  for (const Node& node : graph.nodes()) {
    for (const Value& input : node.inputs()) last_reader_[viewed_value(input).id()] = node.output().id();
  }
  for (const auto& list : {graph.outputs(), graph.updates()}) {
    for (const NamedValue& entry : list) last_reader_[viewed_value(entry.value).id()] = INT_MAX;
  }
  for (const NamedValue& next : graph.updates()) is_updated_state_[ir::state_named(graph, next.name).id()] = true;
}

View Lowering::writable(const Node& node, int index) {
  const Value value = node.input(index);
  const View& view = (*this)[value];
  const bool owns_memory = !ir::is_view(ir::op_of(value)) &&
                           (!ir::is_leaf(ir::op_of(value)) || is_updated_state_[value.id()]) && view.is_contiguous();
  const auto uses = std::ranges::count_if(node.inputs(), [&](const Value& in) { return viewed_value(in).is(value); });
  if (owns_memory && uses == 1 && last_reader_[value.id()] == node.output().id()) return view;
  View result = temporary(value.dtype(), value.shape());
  copy(view, result);
  return result;
}

namespace {

std::vector<View> lower_node(Lowering& lowering, const Node& node) {
  const Op op = ir::op_of(node);
  if (op == Op::constant) return {lowering.constant(ir::constant_of(node), node.output().shape())};
  if (ir::is_elementwise(op) || op == Op::gather_elements) return lower_elementwise(lowering, node);
  if (ir::is_view(op) || op == Op::concat || op == Op::pad || op == Op::slice_update) {
    return lower_movement(lowering, node);
  }
  return lower_compute(lowering, node);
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
    stores.emplace_back(reads_a_state ? lowering.relaid(source, source.dtype) : source, state);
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
    if (op == Op::input || op == Op::state || node.output().type().elements() == 0) continue;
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
