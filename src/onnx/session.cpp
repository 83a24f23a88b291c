#include <pumice/onnx.h>

#include <algorithm>
#include <list>

#include "core/check.h"
#include "onnx/converters.h"
#include "onnx/importer.h"
#include "onnx/inputs.h"
#include "onnx/model_data.h"
#include "onnx/tensor_store.h"

namespace pumice::onnx {
namespace {

TensorInfo info_of(const ValueSpec& value) {
  TensorInfo info{value.name};
  if (const std::optional<ElementType> type = find_element_type(value.element_type); type && value.is_tensor) {
    info.element_type = storage_of(*type).name;
  }
  if (!value.shape) return info;
  info.shape.emplace();
  for (const DimensionSpec& axis : *value.shape) info.shape->push_back({axis.size.value_or(-1), axis.name});
  return info;
}

}  // namespace

/// The stages that one run went through, and what each but the last gave. Routes share the stages before they part.
struct Route {
  std::vector<BoundInput> inputs;
  std::vector<std::shared_ptr<CompiledStage>> stages = {};
  std::vector<std::string> outcomes = {};
  ImportReport report = {};
};

struct SessionData {
  SessionData(std::shared_ptr<const ModelData> source, const Parameters& parameters, const SessionOptions& chosen)
      : model(std::move(source)),
        weights(parameters),
        options(chosen),
        cut(checked_cut(model->spec, chosen.from, chosen.to)),
        key{chosen.seed} {
    PUMICE_CHECK(options.compiled_shapes > 0, "compiled_shapes must be at least 1");
    const GraphSpec& graph = model->spec.graph;
    std::set<std::string> taken;
    for (const ValueSpec& input : required_inputs(graph, cut, {.from = options.from, .to = options.to})) {
      inputs.push_back(info_of(input));
      taken.insert(input.name);
    }
    for (const std::string& name : options.to.empty() ? output_names(graph) : options.to) {
      outputs.push_back(info_of(declaration_of(graph, name)));
      outputs.back().name = unique_name(name, taken);
    }
  }

  std::shared_ptr<const ModelData> model;
  Parameters weights;
  SessionOptions options;
  Cut cut;
  RandomKey key;
  std::vector<TensorInfo> inputs, outputs;
  std::list<Route> routes;  ///< Latest first.
  std::uint64_t runs = 0;
  std::uint64_t compilations = 0;
};

namespace {

/// Follows the routes that the session has for as long as one agrees with the data, and imports the rest.
class SessionRun {
 public:
  SessionRun(SessionData& session, const NamedTensors& given)
      : session_(session), options_{.examples = given, .from = session.options.from, .to = session.options.to} {
    for (const TensorInfo& input : session.inputs) {
      PUMICE_CHECK(given.contains(input.name), "input '{}' is missing", input.name);
    }
    taken_.inputs = bind_inputs(session.model->spec.graph, session.cut, options_);
    for (const BoundInput& input : taken_.inputs)
      store_.put(input.name, given.at(input.name).to(holder_of(input.type)));
    ++session.runs;
  }

  NamedTensors run() {
    std::list<Route>& routes = session_.routes;
    release_arenas();
    std::vector<std::list<Route>::iterator> candidates;
    for (auto route = routes.begin(); route != routes.end(); ++route) {
      if (route->inputs == taken_.inputs) candidates.push_back(route);
    }
    for (std::size_t step = 0; !candidates.empty() && step < candidates[0]->outcomes.size(); ++step) {
      run_stage(candidates[0]->stages[step]);
      std::erase_if(candidates, [&](const auto& route) { return route->outcomes[step] != taken_.outcomes[step]; });
    }
    if (candidates.empty()) {
      if (routes.size() == session_.options.compiled_shapes) routes.pop_back();
      import_the_rest();
      routes.push_front(std::move(taken_));
    } else {
      routes.splice(routes.begin(), routes, candidates[0]);
    }
    CompiledStage& last = *routes.front().stages.back();
    last.last_run = session_.runs;
    return store_.finish(last);
  }

 private:
  /// Two shapes may take turns without allocating.
  void release_arenas() const {
    for (const Route& route : session_.routes) {
      for (const auto& stage : route.stages) {
        if (stage->last_run + 2 < session_.runs) stage->session.reset();
      }
    }
  }

  void run_stage(const std::shared_ptr<CompiledStage>& compiled) {
    compiled->last_run = session_.runs;
    answers_.push_back(store_.run(*compiled, session_.model->initializers, session_.key));
    taken_.stages.push_back(compiled);
    taken_.outcomes.push_back(outcome_of(compiled->stage, answers_.back()));
  }

  std::shared_ptr<CompiledStage> compiled(Stage stage) const {
    auto result = std::make_shared<CompiledStage>(CompiledStage{std::move(stage)});
    if (result->stage.is_small) return result;
    result->executable = compile(result->stage.graph, session_.weights, {.precision = session_.options.precision});
    ++session_.compilations;
    return result;
  }

  /// An import is deterministic, so it first asks for the stages that have run already.
  void import_the_rest() {
    std::size_t step = 0;
    const ModelData& model = *session_.model;
    Importer importer(model.spec, model.initializers, options_, [&](Stage stage) {
      if (step == answers_.size()) run_stage(compiled(std::move(stage)));
      return answers_[step++];
    });
    const Graph last = importer.run(session_.cut, taken_.report);
    taken_.stages.push_back(compiled({last}));
  }

  SessionData& session_;
  ImportOptions options_;
  TensorStore store_;
  Route taken_;
  std::vector<std::vector<Tensor>> answers_;
};

}  // namespace

Session::Session(const std::string& path, const Device& device, const SessionOptions& options)
    : Session(Model(path), device, options) {}

Session::Session(const Model& model, const Device& device, const SessionOptions& options)
    : data_(std::make_unique<SessionData>(model.data_, Parameters(device, model.weights()), options)) {}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

const std::vector<TensorInfo>& Session::inputs() const { return data_->inputs; }
const std::vector<TensorInfo>& Session::outputs() const { return data_->outputs; }

NamedTensors Session::run(const NamedTensors& inputs) { return SessionRun(*data_, inputs).run(); }

SessionReport Session::report() const {
  SessionReport report{.compilations = data_->compilations};
  if (data_->routes.empty()) return report;
  const Route& latest = data_->routes.front();
  report.import = latest.report;
  for (const auto& stage : latest.stages) {
    if (stage->executable) report.stages.push_back(*stage->executable);
  }
  return report;
}

}  // namespace pumice::onnx
