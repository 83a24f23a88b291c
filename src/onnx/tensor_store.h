#pragma once

// Runs compiled stages, and passes tensors between them.

#include <pumice/compile.h>

#include "onnx/stages.h"

namespace pumice::onnx {

struct CompiledStage {
  Stage stage;
  std::optional<Executable> executable = {};
  /// Holds the arena, so it is kept only for the latest runs.
  std::optional<pumice::Session> session = {};
  std::uint64_t last_run = 0;
};

/// The tensors that a run has so far, each where it was made.
class TensorStore {
 public:
  void put(const std::string& name, const Tensor& tensor) { host_.insert_or_assign(name, tensor); }

  /// Runs a stage. Gives its function's results, or else its operands.
  std::vector<Tensor> run(CompiledStage& compiled, const WeightSource& weights, RandomKey& key);
  /// Runs the stage that ends a run, and reads its outputs.
  NamedTensors finish(CompiledStage& compiled);

 private:
  const Tensor& on_host(const std::string& name);
  pumice::Session& bound_session(CompiledStage& compiled);
  void evaluate(const Graph& graph, const WeightSource& weights);

  std::unordered_map<std::string, Tensor> host_;
  std::unordered_map<std::string, DeviceTensor> device_;
};

/// What the next stage depends on, of the tensors that `stage` gave.
std::string outcome_of(const Stage& stage, const std::vector<Tensor>& tensors);

}  // namespace pumice::onnx
