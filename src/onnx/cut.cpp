#include "onnx/cut.h"

#include <algorithm>

namespace pumice::onnx {
namespace {

template <class Items>
bool has_item_named(const Items& items, const std::string& name) {
  return std::ranges::any_of(items, [&](const auto& item) { return item.name == name; });
}

/// A branch reads tensors of the graphs around it by name alone.
void add_reads(const NodeSpec& node, Cut& cut) {
  const std::int64_t followers = std::ssize(cut.nodes);
  for (const std::string& name : node.inputs) cut.reads.emplace(name, followers);
  for (const GraphSpec* branch : subgraphs_of(node)) {
    auto captured = cut_graph(*branch, {}, output_names(*branch)).reads;
    for (const ValueSpec& input : branch->inputs) captured.erase(input.name);
    for (const TensorSpec& initializer : branch->initializers) captured.erase(initializer.name);
    for (const NodeSpec& inner : branch->nodes) {
      for (const std::string& name : inner.outputs) captured.erase(name);
    }
    for (const auto& entry : captured) cut.reads.emplace(entry.first, followers);
  }
  cut.reads.erase("");
}

}  // namespace

Cut cut_graph(const GraphSpec& graph, const std::vector<std::string>& from, const std::vector<std::string>& to) {
  Cut cut;
  for (const std::string& name : to) cut.reads.emplace(name, -1);
  const auto must_compute = [&](const std::string& name) {
    return cut.reads.contains(name) && std::ranges::find(from, name) == from.end();
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, must_compute)) continue;
    add_reads(*node, cut);
    cut.nodes.push_back(&*node);
  }
  std::ranges::reverse(cut.nodes);
  return cut;
}

std::vector<std::string> output_names(const GraphSpec& graph) {
  std::vector<std::string> names;
  names.reserve(graph.outputs.size());
  for (const ValueSpec& output : graph.outputs) names.push_back(output.name);
  return names;
}

bool defines_tensor(const GraphSpec& graph, const std::string& name) {
  const auto writes = [&](const NodeSpec& node) { return std::ranges::find(node.outputs, name) != node.outputs.end(); };
  return !name.empty() && (has_item_named(graph.inputs, name) || has_item_named(graph.initializers, name) ||
                           std::ranges::any_of(graph.nodes, writes));
}

std::vector<const GraphSpec*> subgraphs_of(const NodeSpec& node) {
  std::vector<const GraphSpec*> graphs;
  for (const AttributeSpec& attribute : node.attributes) {
    if (const auto* graph = std::get_if<Subgraph>(&attribute.value)) graphs.push_back(graph->get());
  }
  return graphs;
}

}  // namespace pumice::onnx
