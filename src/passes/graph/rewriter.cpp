#include "passes/graph/rewriter.h"

#include <algorithm>

#include "core/check.h"

namespace pumice::passes {
namespace {

std::vector<Node> live_nodes(const Graph& graph) {
  std::vector<bool> needed(graph.value_count());
  // Inputs and states stay even when unread: they are the graph's signature.
  for (const auto& list : {graph.inputs(), graph.states(), graph.outputs(), graph.updates()}) {
    for (const NamedValue& entry : list) needed[entry.value.id()] = true;
  }
  std::vector<Node> nodes = graph.nodes();
  std::vector<Node> live;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs(), [&](const Value& value) -> bool { return needed[value.id()]; })) continue;
    for (const Value& input : node->inputs()) needed[input.id()] = true;
    live.push_back(*node);
  }
  std::ranges::reverse(live);
  return live;
}

}  // namespace

Rewriter::Rewriter(const Graph& source) : source_(source), result_(source.name()), mapped_(source.value_count()) {}

Graph Rewriter::run(const Rule& rule) {
  for (const Node& node : live_nodes(source_)) {
    std::vector<Value> inputs = node.inputs();
    for (Value& input : inputs) input = (*this)[input];
    ir::set_origin(result_, ir::origin_of(node));
    const std::vector<Value> results = rule(node, inputs);
    const std::vector<Value> old = node.outputs();
    PUMICE_ASSERT(results.size() == old.size());
    for (std::size_t i = 0; i < old.size(); ++i) {
      PUMICE_ASSERT(results[i].type() == old[i].type());
      mapped_[old[i].id()] = results[i];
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
