#include "onnx/tensor_store.h"

#include "core/hash.h"

namespace pumice::onnx {

const Tensor& TensorStore::on_host(const std::string& name) {
  if (!host_.contains(name)) put(name, device_.at(name).read());
  return host_.at(name);
}

pumice::Session& TensorStore::bound_session(CompiledStage& compiled) {
  if (!compiled.session) compiled.session.emplace(compiled.executable.value());
  pumice::Session& session = *compiled.session;
  for (const NamedValue& input : compiled.stage.graph.inputs()) {
    if (const auto found = device_.find(input.name); found != device_.end()) {
      session.bind(input.name, found->second);
    } else {
      session.tensor(input.name).write(host_.at(input.name));
    }
  }
  return session;
}

void TensorStore::evaluate(const Graph& graph, const WeightSource& weights) {
  NamedTensors inputs;
  for (const NamedValue& input : graph.inputs()) inputs.set(input.name, on_host(input.name));
  Folder folder(weights, inputs);
  // Folding a composite adds its parts to the graph, so the stage's own would grow with every run.
  const Graph copy = folder.simplified(graph);
  for (const NamedValue& output : copy.outputs()) put(output.name, folder.fold(output.value));
}

std::vector<Tensor> TensorStore::run(CompiledStage& compiled, const WeightSource& weights, RandomKey& key) {
  const Stage& stage = compiled.stage;
  if (compiled.executable) {
    pumice::Session& session = bound_session(compiled);
    session.submit();
    session.wait();
    for (const NamedValue& output : stage.graph.outputs()) {
      device_.insert_or_assign(output.name, session.tensor(output.name));
    }
  } else {
    evaluate(stage.graph, weights);
  }
  std::vector<Tensor> operands;
  operands.reserve(stage.operands.size());
  for (const std::string& name : stage.operands) operands.push_back(on_host(name));
  if (!stage.function) return operands;
  ++key.draw;
  std::vector<Tensor> results = stage.function(operands, key);
  for (std::size_t i = 0; i < results.size(); ++i) put(stage.result_prefix + std::to_string(i), results[i]);
  return results;
}

NamedTensors TensorStore::finish(CompiledStage& compiled) { return bound_session(compiled).run(); }

std::string outcome_of(const Stage& stage, const std::vector<Tensor>& tensors) {
  std::string outcome;
  for (const Tensor& tensor : tensors) {
    outcome += stage.function ? to_string(tensor.type()) : fingerprint(tensor.data(), tensor.bytes());
  }
  return outcome;
}

}  // namespace pumice::onnx
