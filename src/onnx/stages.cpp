#include "onnx/stages.h"

#include <algorithm>
#include <limits>
#include <map>
#include <unordered_set>

#include "core/check.h"
#include "ir/ir.h"

namespace pumice::onnx {
namespace {

constexpr std::size_t most_small_nodes = 256;
constexpr std::int64_t most_small_elements = 1 << 18;

bool is_little_work(const std::vector<Node>& nodes) {
  std::int64_t elements = 0;
  for (const Node& node : nodes) {
    const ir::Op op = ir::op_of(node);
    if (ir::is_leaf(op)) continue;
    elements += node.output().type().elements();
    const bool is_cheap = op <= ir::Op::argmax || op == ir::Op::pad || node.op() == "gather";
    if (!is_cheap || elements > most_small_elements) return false;
  }
  return true;
}

}  // namespace

const std::string* Stager::name_of(const Value& value) const {
  if (ir::op_of(value) == ir::Op::input) return &value.node().name();
  const auto found = names_.find(value.id());
  return found == names_.end() ? nullptr : &found->second;
}

std::optional<std::vector<Node>> Stager::nodes_behind(std::vector<Value> values, std::size_t limit) const {
  std::map<int, Node> found;
  while (!values.empty()) {
    const Value value = values.back();
    values.pop_back();
    if (folder_.becomes_constant(value) || name_of(value) != nullptr) continue;
    const Node node = value.node();
    if (!found.emplace(node.output().id(), node).second) continue;
    if (found.size() > limit) return std::nullopt;
    for (const Value& operand : node.inputs()) values.push_back(operand);
  }
  std::vector<Node> nodes;
  nodes.reserve(found.size());
  for (const auto& entry : found) nodes.push_back(entry.second);
  return nodes;
}

Graph Stager::extract(const std::vector<NamedValue>& outputs) const {
  Graph stage(graph_.name());
  std::unordered_map<int, Value> copies;
  const auto copy_of = [&](const Value& value) {
    Value& copy = copies[value.id()];
    if (copy) return copy;
    return copy = folder_.becomes_constant(value) ? stage.constant(folder_.contents(value))
                                                  : stage.input(*name_of(value), value.dtype(), value.shape());
  };
  std::vector<Value> values;
  values.reserve(outputs.size());
  for (const NamedValue& output : outputs) values.push_back(output.value);
  const auto nodes = nodes_behind(values, std::numeric_limits<std::size_t>::max());
  for (const Node& node : nodes.value_or(std::vector<Node>())) {
    std::vector<Value> operands = node.inputs();
    for (Value& operand : operands) operand = copy_of(operand);
    const std::vector<Value> results = copy_node(stage, node, operands);
    for (int i = 0; i < std::ssize(results); ++i) copies[node.output(i).id()] = results[i];
  }
  stage.set_label("");
  for (const NamedValue& output : outputs) stage.output(output.name, copy_of(output.value));
  return stage;
}

bool Stager::is_small(const std::vector<Value>& values) const {
  const auto nodes = nodes_behind(values, most_small_nodes);
  return nodes && is_little_work(*nodes);
}

Stage Stager::stage_for(const std::vector<Value>& operands) {
  const bool small = is_small(operands);
  std::vector<Value> wanted = operands;
  if (!small) {
    for (const Value& value : live_()) {
      if (!folder_.is_constant(value)) wanted.push_back(value);
    }
  }
  // By id, so that equal imports give equal stages.
  std::map<int, Value> fresh;
  for (const Value& value : wanted) {
    if (name_of(value) == nullptr) fresh.emplace(value.id(), value);
  }
  std::vector<NamedValue> outputs;
  outputs.reserve(fresh.size());
  for (const auto& [id, value] : fresh) outputs.push_back({fmt::format("<value {}>", id), value});
  Stage stage{extract(outputs), small};
  for (const NamedValue& output : outputs) names_[output.value.id()] = output.name;
  for (const Value& operand : operands) stage.operands.push_back(*name_of(operand));
  // A constant that a function reads stays a constant for everything else.
  for (const Value& operand : operands) {
    if (folder_.is_constant(operand)) names_.erase(operand.id());
  }
  return stage;
}

Tensor Stager::read(const Value& value) { return run_(stage_for({value}))[0]; }

std::vector<Value> Stager::call(const std::vector<Value>& operands, HostFunction function) {
  Stage stage = stage_for(operands);
  const std::string prefix = fmt::format("<host {}>", calls_++);
  stage.function = std::move(function);
  stage.result_prefix = prefix;
  std::vector<Value> results;
  for (const Tensor& result : run_(std::move(stage))) {
    results.push_back(graph_.input(prefix + std::to_string(results.size()), result.dtype(), result.shape()));
  }
  return results;
}

}  // namespace pumice::onnx
