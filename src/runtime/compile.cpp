#include "core/check.h"
#include "ir/ir.h"
#include "passes/graph/passes.h"
#include "runtime/data.h"

namespace pumice {

Parameters::Parameters(const Device& device, std::shared_ptr<const WeightSource> source)
    : data_(left_to_parent(std::make_shared<runtime::ParametersData>(device, std::move(source)))) {}

const Device& Parameters::device() const { return data_->device; }

const Device& Executable::device() const { return data_->parameters->device; }
const Graph& Executable::graph() const { return data_->graph; }
PlanCounts Executable::counts() const { return data_->program->counts(); }
std::string Executable::plan() const { return data_->program->describe(); }
const std::string& Executable::pass_log() const { return data_->pass_log; }

Executable compile(const Graph& graph, const Parameters& weights, const CompileOptions& options) {
  PUMICE_CHECK(!graph.outputs().empty() || !graph.updates().empty(),
               "compile: graph '{}' has no output and updates no state", graph.name());
  CompileOptions resolved = options;
  if (resolved.precision == Precision::automatic) resolved.precision = weights.device().info().precision;

  auto data = left_to_parent(std::make_shared<runtime::ExecutableData>(runtime::Access::data(weights)));
  Backend& backend = weights.device().backend();
  passes::Prepared prepared = passes::prepare(graph, data->parameters->source, backend, resolved);
  data->graph = prepared.unwatched;
  data->compiled_graph = prepared.graph;
  data->pass_log = std::move(prepared.log);
  data->overflow_sites = std::move(prepared.overflow_sites);
  const std::scoped_lock lock(data->parameters->compile_mutex);
  data->program = backend.compile(data->compiled_graph, resolved, data->weights);
  ir::freeze(data->graph);
  return runtime::Access::executable(std::move(data));
}

Executable compile(const Graph& graph, const Device& device, const CompileOptions& options) {
  return compile(graph, Parameters(device), options);
}

}  // namespace pumice
