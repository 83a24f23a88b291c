#include "onnx/importer.h"

#include <algorithm>

#include "core/check.h"
#include "core/text.h"
#include "ir/ir.h"
#include "onnx/call.h"
#include "onnx/converters.h"
#include "onnx/inputs.h"

namespace pumice::onnx {
namespace {

constexpr std::int64_t most_iterations = 1 << 14;

std::string describe_node(const NodeSpec& node) {
  if (node.name.empty() && !node.outputs.empty()) return fmt::format("{} (writing '{}')", node.op, node.outputs[0]);
  return fmt::format("{} '{}'", node.op, node.name);
}

}  // namespace

Cut checked_cut(const ModelSpec& model, const std::vector<std::string>& from, const std::vector<std::string>& to) {
  const std::vector<std::string> targets = to.empty() ? output_names(model.graph) : to;
  if (targets.empty()) fail(ErrorKind::invalid_file, "the model has no outputs");
  for (const auto* names : {&from, &to}) {
    for (const std::string& name : *names) {
      PUMICE_CHECK(defines_tensor(model.graph, name), "the model has no tensor named '{}'", name);
    }
  }
  Cut cut = cut_graph(model.graph, from, targets);
  for (const std::string& name : from) {
    PUMICE_CHECK(cut.reads.contains(name), "no output of the cut depends on '{}'", name);
  }
  check_supported(cut.nodes, model.opset);
  return cut;
}

std::string unique_name(const std::string& name, std::set<std::string>& taken) {
  std::string unique = name;
  for (int copy = 1; !taken.insert(unique).second; ++copy) unique = fmt::format("{}:{}", name, copy);
  return unique;
}

Importer::Importer(const ModelSpec& model, const Initializers& initializers, const ImportOptions& options,
                   Stager::Runner run_stage)
    : model_(model),
      initializers_(initializers),
      options_(options),
      graph_(model.graph.name.empty() ? "onnx" : model.graph.name),
      folder_(initializers, options.examples) {
  if (!run_stage) return;
  Stager& stager = stager_.emplace(graph_, folder_, std::move(run_stage), [this] { return live_values(); });
  folder_.read_with([&stager](const Value& value) { return stager.read(value); });
}

Graph Importer::run(const Cut& cut, ImportReport& report) {
  scopes_.push_back({&cut});
  add_inputs(cut);
  convert_nodes(cut);
  add_outputs(options_.to.empty() ? output_names(model_.graph) : options_.to);
  add_notices();
  report = std::move(report_);
  return stager_ ? stager_->last_stage() : folder_.simplified(graph_);
}

std::vector<Value> Importer::live_values() const {
  std::vector<Value> values;
  for (const Scope& scope : scopes_) {
    for (const Typed& tensor : scope.carried) values.push_back(tensor.value);
    for (const auto& [name, tensor] : scope.tensors) {
      const auto read = scope.cut->reads.find(name);
      if (read != scope.cut->reads.end() && read->second <= scope.followers) values.push_back(tensor.value);
    }
  }
  return values;
}

std::vector<Value> Importer::on_host(const std::string& op, const std::vector<Value>& operands, HostFunction function,
                                     bool is_random) {
  if (!is_random && std::ranges::all_of(operands, [&](const Value& x) { return folder_.is_constant(x); })) {
    std::vector<Tensor> tensors;
    tensors.reserve(operands.size());
    for (const Value& operand : operands) tensors.push_back(folder_.fold(operand));
    std::vector<Value> results;
    for (const Tensor& result : function(tensors, {})) results.push_back(graph_.constant(result));
    return results;
  }
  if (!stager_) {
    fail(ErrorKind::unsupported, "{}, so the model needs an onnx::Session, not a single graph",
         is_random ? "each run draws new numbers" : "its size depends on the data");
  }
  if (!is_random) host_ops_.insert(op);
  return stager_->call(operands, std::move(function));
}

void Importer::add_notices() {
  for (const NamedValue& input : graph_.inputs()) {
    if (!folder_.is_known(input.value) || !report_.element_types.contains(input.name)) continue;
    report_.notices.push_back(fmt::format(
        "the values of input '{}' decide a shape or a branch, so it is a constant: what depends on it alone is "
        "computed once, before any run",
        input.name));
  }
  if (!host_ops_.empty()) report_.notices.push_back("these ops run on the host: " + join(host_ops_, std::identity()));
  if (has_doubles_) report_.notices.emplace_back("the model has doubles, which are computed in f32");
}

void Importer::add_inputs(const Cut& cut) {
  for (const BoundInput& input : bind_inputs(model_.graph, cut, options_)) {
    const DType dtype = holder_of(input.type);
    const Value value = options_.constants.contains(input.name)
                            ? graph_.constant(options_.constants.at(input.name).to(dtype))
                            : graph_.input(input.name, dtype, input.shape);
    define(input.name, {value, input.type});
    report_.element_types[input.name] = storage_of(input.type).name;
  }
}

void Importer::add_outputs(const std::vector<std::string>& names) {
  std::set<std::string> taken;
  for (const NamedValue& input : graph_.inputs()) taken.insert(input.name);
  for (const std::string& name : names) {
    const std::string unique = unique_name(name, taken);
    const Typed tensor = lookup(name);
    graph_.output(unique, tensor.narrowed());
    report_.element_types[unique] = storage_of(tensor.type).name;
  }
}

void Importer::convert_nodes(const Cut& cut) {
  scopes_.back().followers = std::ssize(cut.nodes);
  for (const NodeSpec* node : cut.nodes) {
    --scopes_.back().followers;
    scopes_.back().carried.clear();
    try {
      convert_node(*node, cut);
    } catch (const OverflowError&) {
      throw;  // From an earlier stage, and it names its own node.
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", describe_node(*node), error.what());
    }
  }
}

void Importer::convert_node(const NodeSpec& node, const Cut& cut) {
  graph_.set_label(node.name.empty() ? node.outputs[0] : node.name);
  Call call(*this, node);
  std::optional<ir::KeepF32> keep;
  if (call.keeps_f32()) keep.emplace(graph_);
  std::vector<Typed> results = call.finish(converter_of(node.op).convert(call));
  if (results.size() == 1) {
    const auto operand = [&](int index) { return call.has_input(index) ? call.typed_input(index).value : Value(); };
    results[0].value = idioms_.recognize(node.op, {operand(0), operand(1), operand(2)}, results[0]);
  }
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const std::string& name = node.outputs[i];
    if (!cut.reads.contains(name) || std::ranges::count(options_.from, name) > 0) continue;
    if (i >= results.size() || !results[i].value) fail(ErrorKind::unsupported, "output {} is not supported", i);
    if (results[i].value.rank() > max_rank) fail(ErrorKind::unsupported, "the result has more than {} axes", max_rank);
    define(name, results[i]);
  }
}

void Importer::define(const std::string& name, const Typed& tensor) {
  if (!scopes_.back().tensors.emplace(name, tensor).second)
    fail(ErrorKind::invalid_file, "'{}' is defined twice", name);
}

Typed Importer::constant(const TensorSpec& tensor) {
  return {graph_.constant(initializers_.load(tensor)), element_type_of(tensor)};
}

Typed Importer::lookup(const std::string& name) {
  Typed tensor = find_or_load(name);
  has_doubles_ = has_doubles_ || tensor.type == ElementType::float64;
  return tensor;
}

Typed Importer::find_or_load(const std::string& name) {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->tensors.find(name); found != scope->tensors.end()) return found->second;
  }
  if (!initializers_.contains(name)) fail(ErrorKind::invalid_file, "'{}' is read before anything defines it", name);
  const TensorType type = initializers_.type(name);
  const Tensor stored = initializers_.read(name);  // Only maps external data, and finds a missing file now.
  // The compiler folds single numbers into kernels, which it cannot do with a param.
  const Value value = type.elements() <= 1 ? graph_.constant(stored) : graph_.param(name, type.dtype, type.shape);
  return scopes_.front().tensors[name] = {value, initializers_.element_type(name)};
}

std::vector<Typed> Importer::inline_branch(const GraphSpec& branch, const std::vector<Typed>& arguments) {
  if (branch.inputs.size() != arguments.size()) {
    fail(ErrorKind::invalid_file, "the subgraph takes {} inputs, but gets {}", branch.inputs.size(), arguments.size());
  }
  const std::vector<std::string> names = output_names(branch);
  const Cut cut = cut_graph(branch, {}, names);
  scopes_.push_back({&cut});
  for (std::size_t i = 0; i < arguments.size(); ++i) define(branch.inputs[i].name, arguments[i]);
  for (const TensorSpec& tensor : branch.initializers) {
    if (cut.reads.contains(tensor.name)) define(tensor.name, constant(tensor));
  }
  convert_nodes(cut);
  std::vector<Typed> results;
  results.reserve(names.size());
  for (const std::string& name : names) results.push_back(lookup(name));
  scopes_.pop_back();
  return results;
}

std::vector<Typed> Importer::inline_iteration(const GraphSpec& body, const std::vector<Typed>& arguments) {
  if (++iterations_ > most_iterations) {
    fail(ErrorKind::unsupported, "loops are unrolled, and the model's take more than {} iterations", most_iterations);
  }
  scopes_.back().carried.clear();
  std::vector<Typed> results = inline_branch(body, arguments);
  scopes_.back().carried = results;
  return results;
}

}  // namespace pumice::onnx
