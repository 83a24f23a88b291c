#include "onnx/fold.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "core/check.h"
#include "evaluate/evaluate.h"
#include "ir/ir.h"

namespace pumice::onnx {
namespace {

constexpr std::size_t max_folded_bytes = std::size_t{512} << 20;

bool is_input_node(const Node& node) { return ir::op_of(node) == ir::Op::input; }

}  // namespace

std::vector<Value> copy_node(Graph& graph, const Node& node, const std::vector<Value>& operands) {
  const TensorType& type = node.output().type();
  if (is_input_node(node)) return {graph.input(node.name(), type.dtype, type.shape)};
  if (ir::op_of(node) == ir::Op::param) return {graph.param(node.name(), type.dtype, type.shape)};
  if (ir::op_of(node) == ir::Op::constant) return {graph.constant(node.constant())};
  const ir::Origin& origin = *ir::origin_of(node);
  graph.set_label(origin.label);
  std::optional<ir::KeepF32> keep;
  if (origin.keeps_f32) keep.emplace(graph);
  return ir::append(ir::definition_of(node), operands, node.attributes(), ir::result_types(node));
}

std::vector<Node> Folder::pending_nodes(const Value& value) const {
  std::map<int, Node> found;  // Ids grow along the graph, so this is an order to run in.
  std::vector<Value> stack{value};
  while (!stack.empty()) {
    const Value next = stack.back();
    stack.pop_back();
    if (is_known(next)) continue;
    const Node node = next.node();
    if (!found.emplace(node.output().id(), node).second) continue;
    for (const Value& operand : node.inputs()) stack.push_back(operand);
  }
  std::vector<Node> nodes;
  nodes.reserve(found.size());
  for (const auto& entry : found) nodes.push_back(entry.second);
  return nodes;
}

Tensor Folder::fold(const Value& value) {
  if (read_ && !is_constant(value)) known_.emplace(value.id(), read_(value));
  for (const Node& node : pending_nodes(value)) {
    const std::vector<Tensor> results = compute(node);
    for (int i = 0; i < std::ssize(results); ++i) known_.emplace(node.output(i).id(), results[i]);
  }
  return known_.at(value.id());
}

bool Folder::is_constant(const Value& value) const {
  std::unordered_set<int> seen;
  std::vector<Value> stack{value};
  while (!stack.empty()) {
    const Value next = stack.back();
    stack.pop_back();
    if (is_known(next) || !seen.insert(next.id()).second) continue;
    if (is_input_node(next.node())) return false;
    for (const Value& operand : next.node().inputs()) stack.push_back(operand);
  }
  return true;
}

std::optional<Tensor> Folder::try_fold(const Value& value) {
  if (!is_constant(value)) return std::nullopt;
  return fold(value);
}

std::vector<Tensor> Folder::compute(const Node& node) {
  switch (ir::op_of(node)) {
    case ir::Op::constant: return {node.constant()};
    case ir::Op::param: return {weights_.read(node.name())};
    case ir::Op::input:
      PUMICE_CHECK(examples_.contains(node.name()),
                   "the values of input '{}' decide the graph's shape, so they must be given at import", node.name());
      return {examples_.at(node.name()).to(node.output().dtype())};
    default: return compute_op(node);
  }
}

std::vector<Tensor> Folder::compute_op(const Node& node) {
  const ir::OpDef& definition = ir::definition_of(node);
  const std::vector<TensorType> types = ir::result_types(node);
  std::vector<Tensor> tensors;
  if (!can_evaluate(definition.op)) {
    for (const Value& part : definition.decompose(node.inputs(), node.attributes(), types)) {
      tensors.push_back(fold(part));
    }
    return tensors;
  }
  for (const TensorType& type : types) computed_bytes_ += type.bytes();
  if (computed_bytes_ > max_folded_bytes) {
    fail(ErrorKind::unsupported, "the model's shapes take over {} MiB of arithmetic", max_folded_bytes >> 20);
  }
  for (const Value& operand : node.inputs()) tensors.push_back(known_.at(operand.id()));
  return evaluate(definition.op, node.attributes(), tensors, types);
}

bool Folder::becomes_constant(const Value& value) const { return is_known(value) && ir::op_of(value) != ir::Op::param; }

Graph Folder::simplified(const Graph& graph) const {
  const std::vector<Node> nodes = graph.nodes();
  std::vector<bool> live(graph.value_count());
  const auto is_live = [&](const Value& value) -> bool { return live[value.id()]; };
  for (const NamedValue& output : graph.outputs()) live[output.value.id()] = true;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (becomes_constant(node->output()) || std::ranges::none_of(node->outputs(), is_live)) continue;
    for (const Value& operand : node->inputs()) live[operand.id()] = true;
  }

  Graph copy(graph.name());
  std::vector<Value> copies(graph.value_count());
  for (const Node& node : nodes) {
    const std::vector<Value> results = node.outputs();
    if (becomes_constant(results[0])) {
      for (const Value& result : results) {
        if (is_live(result)) copies[result.id()] = copy.constant(known_.at(result.id()));
      }
    } else if (is_input_node(node) || std::ranges::any_of(results, is_live)) {
      std::vector<Value> operands = node.inputs();
      for (Value& operand : operands) operand = copies[operand.id()];
      const std::vector<Value> made = copy_node(copy, node, operands);
      for (std::size_t i = 0; i < made.size(); ++i) copies[results[i].id()] = made[i];
    }
  }
  copy.set_label("");
  for (const NamedValue& output : graph.outputs()) copy.output(output.name, copies[output.value.id()]);
  return copy;
}

}  // namespace pumice::onnx
