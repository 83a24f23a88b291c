#include "passes/graph/rewriter.h"

#include <algorithm>

#include "core/check.h"
#include "ir/graph_data.h"

namespace pumice::passes {
std::vector<Node> live_nodes(const Graph& graph) {
  std::vector<bool> needed(graph.value_count());
  // Inputs and states stay even when unread: they are the graph's signature.
  for (const auto& list : {graph.inputs(), graph.states(), graph.outputs(), graph.updates()}) {
    for (const NamedValue& entry : list) needed[entry.value.id()] = true;
  }
  std::vector<Node> nodes = graph.nodes();
  std::vector<Node> live;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const ir::NodeData& data = ir::Access::data(*node);
    if (std::ranges::none_of(data.outputs, [&](int id) -> bool { return needed[id]; })) continue;
    for (const int id : data.inputs) needed[id] = true;
    live.push_back(std::move(*node));
  }
  std::ranges::reverse(live);
  return live;
}

Rewriter::Rewriter(const Graph& source) : source_(source), result_(source.name()), mapped_(source.value_count()) {}

Graph Rewriter::run(const Rule& rule) {
  std::vector<Value> inputs;
  for (const Node& node : live_nodes(source_)) {
    inputs.clear();
    for (const int id : ir::Access::data(node).inputs) inputs.push_back(mapped_[id]);
    ir::set_origin(result_, ir::origin_of(node));
    const std::vector<Value> results = rule(node, inputs);
    const std::vector<int>& old = ir::Access::data(node).outputs;
    PUMICE_ASSERT(results.size() == old.size());
    for (std::size_t i = 0; i < old.size(); ++i) {
      PUMICE_ASSERT(results[i].type() == ir::Access::data(source_)->values[old[i]].type);
      mapped_[old[i]] = results[i];
    }
  }
  for (const NamedValue& next : source_.updates()) {
    result_.update(ir::state_named(result_, next.name), (*this)[next.value]);
  }
  for (const NamedValue& output : source_.outputs()) result_.output(output.name, (*this)[output.value]);
  return result_;
}

std::vector<Value> Rewriter::copy(const Node& node, const std::vector<Value>& inputs) {
  const TensorType& type = node.output().type();
  switch (ir::op_of(node)) {
    case ir::Op::input: return {result_.input(node.name(), type.dtype, type.shape)};
    case ir::Op::state: return {result_.state(node.name(), type.dtype, type.shape)};
    case ir::Op::param: return {result_.param(node.name(), type.dtype, type.shape)};
    case ir::Op::constant: return {ir::append_constant(result_, ir::constant_of(node), type.dtype)};
    default: return ir::append(ir::definition_of(node), inputs, node.attributes(), ir::result_types(node));
  }
}

std::vector<std::vector<Node>> readers_of(const Graph& graph) {
  std::vector<std::vector<Node>> readers(graph.value_count());
  for (const Node& node : graph.nodes()) {
    for (const Value& input : node.inputs()) readers[input.id()].push_back(node);
  }
  return readers;
}

}  // namespace pumice::passes
