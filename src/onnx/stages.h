#pragma once

// A graph has static shapes, so a model whose sizes depend on its data runs as several, one after the other. The import
// stops where it needs a value, runs what it has so far, and goes on with the answer.

#include <pumice/graph.h>

#include <functional>

#include "onnx/fold.h"

namespace pumice::onnx {

/// Names a series of random numbers: the session's seed, and how many host functions it has called.
struct RandomKey {
  std::uint64_t seed = 0;
  std::uint64_t draw = 0;
};

/// An op that no graph can hold, since its results have sizes that depend on the operands' values, or are random.
using HostFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>& operands, const RandomKey& key)>;

/// One step of a run. Stages pass tensors by name.
struct Stage {
  /// Runs first, unless it has no outputs.
  Graph graph;
  /// The graph is so small that the host evaluates it sooner than a device would compile it.
  bool is_small = false;
  std::vector<std::string> operands = {};
  /// With a function, the types of its results decide which stage is next. Without, the one operand's contents do.
  HostFunction function = {};
  /// Result i is named by this and then i.
  std::string result_prefix = {};
};

/// Cuts stages off a graph under construction.
class Stager {
 public:
  /// Runs a stage, and gives the function's results or else the operand.
  using Runner = std::function<std::vector<Tensor>(Stage)>;
  /// The values that nodes still to be converted will read. One that is left out is computed again.
  using LiveValues = std::function<std::vector<Value>()>;

  Stager(Graph graph, const Folder& folder, Runner run, LiveValues live)
      : graph_(std::move(graph)), folder_(folder), run_(std::move(run)), live_(std::move(live)) {}

  /// The contents of `value` in this run.
  Tensor read(const Value& value);
  /// The function's results, as inputs of the stages that follow.
  std::vector<Value> call(const std::vector<Value>& operands, HostFunction function);
  /// Whether the host would compute these from what the stages so far have given, with nothing to compile.
  bool is_small(const std::vector<Value>& values) const;
  /// What is left to compute of the graph's outputs.
  Graph last_stage() const { return extract(graph_.outputs()); }

 private:
  Stage stage_for(const std::vector<Value>& operands);
  /// The name under which a stage finds a value, or null if none has computed it.
  const std::string* name_of(const Value& value) const;
  /// The nodes that must run to give `values`, operands first. Nothing if there are more than `limit`.
  std::optional<std::vector<Node>> nodes_behind(std::vector<Value> values, std::size_t limit) const;
  Graph extract(const std::vector<NamedValue>& outputs) const;

  Graph graph_;
  const Folder& folder_;
  Runner run_;
  LiveValues live_;
  std::unordered_map<int, std::string> names_;
  int calls_ = 0;
};

}  // namespace pumice::onnx
