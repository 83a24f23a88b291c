#include "onnx/importer.h"

#include <algorithm>

#include "core/check.h"
#include "ir/ir.h"
#include "onnx/call.h"
#include "onnx/converters.h"
#include "onnx/inputs.h"

namespace pumice::onnx {
namespace {

std::string describe_node(const NodeSpec& node) {
  if (node.name.empty() && !node.outputs.empty()) return fmt::format("{} (writing '{}')", node.op, node.outputs[0]);
  return fmt::format("{} '{}'", node.op, node.name);
}

}  // namespace

Importer::Importer(const ModelSpec& model, const Initializers& initializers, const ImportOptions& options)
    : model_(model),
      initializers_(initializers),
      options_(options),
      graph_(model.graph.name.empty() ? "onnx" : model.graph.name),
      folder_(initializers, options.examples),
      scopes_(1) {}

Graph Importer::run(ImportReport& report) {
  const std::vector<std::string> targets = options_.to.empty() ? output_names(model_.graph) : options_.to;
  const Cut cut = select_nodes(targets);
  check_supported(cut.nodes, model_.opset);
  add_inputs(cut);
  convert_nodes(cut);
  add_outputs(targets);
  add_notices();
  report = std::move(report_);
  return folder_.simplified(graph_);
}

void Importer::add_notices() {
  for (const NamedValue& input : graph_.inputs()) {
    if (!folder_.is_known(input.value)) continue;
    report_.notices.push_back(fmt::format(
        "the values of input '{}' decide a shape or a branch, so it is a constant: what depends on it alone is "
        "computed once, before any run",
        input.name));
  }
  if (has_doubles_) report_.notices.emplace_back("the model has doubles, which are computed in f32");
}

Cut Importer::select_nodes(const std::vector<std::string>& targets) const {
  if (targets.empty()) fail(ErrorKind::invalid_file, "the model has no outputs");
  for (const auto* names : {&options_.from, &options_.to}) {
    for (const std::string& name : *names) {
      PUMICE_CHECK(defines_tensor(model_.graph, name), "the model has no tensor named '{}'", name);
    }
  }
  Cut cut = cut_graph(model_.graph, options_.from, targets);
  for (const std::string& name : options_.from) {
    PUMICE_CHECK(cut.reads.contains(name), "no output of the cut depends on '{}'", name);
  }
  return cut;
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
    // ONNX lets an output repeat the name of an input or of another output; a session does not.
    std::string unique = name;
    for (int copy = 1; !taken.insert(unique).second; ++copy) unique = fmt::format("{}:{}", name, copy);
    const Typed tensor = lookup(name);
    graph_.output(unique, tensor.narrowed());
    report_.element_types[unique] = storage_of(tensor.type).name;
  }
}

void Importer::convert_nodes(const Cut& cut) {
  for (const NodeSpec* node : cut.nodes) {
    try {
      convert_node(*node, cut);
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
    results[0].value = idioms_.recognize(node.op, {operand(0), operand(1)}, results[0]);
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
  if (!scopes_.back().emplace(name, tensor).second) fail(ErrorKind::invalid_file, "'{}' is defined twice", name);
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
    if (const auto found = scope->find(name); found != scope->end()) return found->second;
  }
  if (!initializers_.contains(name)) fail(ErrorKind::invalid_file, "'{}' is read before anything defines it", name);
  const TensorType type = initializers_.type(name);
  const Tensor stored = initializers_.read(name);  // Only maps external data, and finds a missing file now.
  // The compiler folds single numbers into kernels, which it cannot do with a param.
  const Value value = type.elements() <= 1 ? graph_.constant(stored) : graph_.param(name, type.dtype, type.shape);
  return scopes_.front()[name] = {value, initializers_.element_type(name)};
}

std::vector<Typed> Importer::inline_branch(const GraphSpec& branch) {
  const std::vector<std::string> names = output_names(branch);
  const Cut cut = cut_graph(branch, {}, names);
  scopes_.emplace_back();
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

}  // namespace pumice::onnx
