#pragma once

#include <pumice/graph.h>
#include <pumice/weights.h>

#include <functional>
#include <optional>
#include <unordered_map>

namespace pumice::onnx {

/// Adds the same op, or the same leaf, to another graph.
std::vector<Value> copy_node(Graph& graph, const Node& node, const std::vector<Value>& operands);

/// Computes values of a graph under construction, when an op needs one to know its shape.
class Folder {
 public:
  /// Both must outlive the folder.
  Folder(const WeightSource& weights, const NamedTensors& examples) : weights_(weights), examples_(examples) {}

  /// From here on, `fold` asks `read` for a value that depends on an input, and takes no examples.
  void read_with(std::function<Tensor(const Value&)> read) { read_ = std::move(read); }

  /// The contents of `value`. The examples that it takes become constants; an input without one is an error.
  Tensor fold(const Value& value);
  /// Whether a fold has computed it.
  bool is_known(const Value& value) const { return known_.contains(value.id()); }
  const Tensor& contents(const Value& known) const { return known_.at(known.id()); }
  /// A known param stays a param, whose packings the device keeps.
  bool becomes_constant(const Value& value) const;
  bool is_constant(const Value& value) const;
  /// The contents of `value`, unless they depend on an input.
  std::optional<Tensor> try_fold(const Value& value);

  /// A copy of `graph` with constants for what was folded, and without the nodes that no output reads.
  Graph simplified(const Graph& graph) const;

 private:
  /// The nodes behind `value` that are not yet computed, operands first.
  std::vector<Node> pending_nodes(const Value& value) const;
  std::vector<Tensor> compute(const Node& node);
  std::vector<Tensor> compute_op(const Node& node);

  const WeightSource& weights_;
  const NamedTensors& examples_;
  std::function<Tensor(const Value&)> read_;
  std::unordered_map<int, Tensor> known_;
  std::size_t computed_bytes_ = 0;
};

}  // namespace pumice::onnx
