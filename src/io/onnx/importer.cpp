#include "io/onnx/importer.h"

#include <algorithm>

#include "core/check.h"
#include "io/onnx/call.h"
#include "io/onnx/converters.h"
#include "io/onnx/inputs.h"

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

Graph Importer::run() {
  const std::vector<std::string> targets = options_.to.empty() ? output_names(model_.graph) : options_.to;
  const Cut cut = select_nodes(targets);
  check_supported(cut.nodes, model_.opset);
  add_inputs(cut);
  convert_nodes(cut);
  add_outputs(targets);
  return folder_.simplified(graph_);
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
    define(input.name, options_.constants.contains(input.name)
                           ? graph_.constant(options_.constants.at(input.name).to(input.type.dtype))
                           : graph_.input(input.name, input.type.dtype, input.type.shape));
  }
}

void Importer::add_outputs(const std::vector<std::string>& names) {
  std::set<std::string> taken;
  for (const NamedValue& input : graph_.inputs()) taken.insert(input.name);
  for (const std::string& name : names) {
    // ONNX lets an output repeat the name of an input or of another output; a session does not.
    std::string unique = name;
    for (int copy = 1; !taken.insert(unique).second; ++copy) unique = fmt::format("{}:{}", name, copy);
    graph_.output(unique, lookup(name));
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
  Call call(*this, node);
  Values results = converter_of(node.op).convert(call);
  call.check_everything_was_read();
  if (results.size() == 1)
    results[0] = idioms_.recognize(node.op, {call.optional_input(0), call.optional_input(1)}, results[0]);
  for (std::size_t i = 0; i < node.outputs.size(); ++i) {
    const std::string& name = node.outputs[i];
    if (!cut.reads.contains(name) || std::ranges::count(options_.from, name) > 0) continue;
    if (i >= results.size() || !results[i]) fail(ErrorKind::unsupported, "output {} is not supported", i);
    if (results[i].rank() > max_rank) fail(ErrorKind::unsupported, "the result has more than {} axes", max_rank);
    define(name, results[i]);
  }
}

void Importer::define(const std::string& name, const Value& value) {
  if (!scopes_.back().emplace(name, value).second) fail(ErrorKind::invalid_file, "'{}' is defined twice", name);
}

Value Importer::lookup(const std::string& name) {
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    if (const auto found = scope->find(name); found != scope->end()) return found->second;
  }
  if (!initializers_.contains(name)) fail(ErrorKind::invalid_file, "'{}' is read before anything defines it", name);
  const TensorType type = initializers_.type(name);
  const Tensor stored = initializers_.read(name);  // Only maps external data, and finds a missing file now.
  // The compiler folds single numbers into kernels, which it cannot do with a param.
  return scopes_.front()[name] =
             type.elements() <= 1 ? graph_.constant(stored) : graph_.param(name, type.dtype, type.shape);
}

std::vector<Value> Importer::inline_branch(const GraphSpec& branch) {
  const std::vector<std::string> names = output_names(branch);
  const Cut cut = cut_graph(branch, {}, names);
  scopes_.emplace_back();
  for (const TensorSpec& tensor : branch.initializers) {
    if (cut.reads.contains(tensor.name)) define(tensor.name, graph_.constant(initializers_.load(tensor)));
  }
  convert_nodes(cut);
  std::vector<Value> results;
  results.reserve(names.size());
  for (const std::string& name : names) results.push_back(lookup(name));
  scopes_.pop_back();
  return results;
}

}  // namespace pumice::onnx
