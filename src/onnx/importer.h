#pragma once

#include <pumice/onnx.h>

#include <unordered_map>

#include "onnx/cut.h"
#include "onnx/fold.h"
#include "onnx/idioms.h"
#include "onnx/initializers.h"

namespace pumice::onnx {

/// One import: converts a model's nodes, in order, into a graph.
class Importer {
 public:
  /// All three must outlive the importer.
  Importer(const ModelSpec& model, const Initializers& initializers, const ImportOptions& options);
  Graph run(ImportReport& report);

  const ModelSpec& model() const { return model_; }
  Graph& graph() { return graph_; }
  Folder& folder() { return folder_; }

  /// An ONNX tensor that is in scope.
  Typed lookup(const std::string& name);
  Typed constant(const TensorSpec& tensor);
  /// Converts a subgraph in place, and gives its outputs.
  std::vector<Typed> inline_branch(const GraphSpec& branch);

 private:
  Cut select_nodes(const std::vector<std::string>& targets) const;
  void add_inputs(const Cut& cut);
  void add_outputs(const std::vector<std::string>& names);
  void convert_nodes(const Cut& cut);
  void convert_node(const NodeSpec& node, const Cut& cut);
  void define(const std::string& name, const Typed& tensor);
  Typed find_or_load(const std::string& name);
  void add_notices();

  const ModelSpec& model_;
  const Initializers& initializers_;
  const ImportOptions& options_;
  Graph graph_;
  Folder folder_;
  Idioms idioms_{folder_};
  /// The main graph's names, and then those of each branch that is being converted.
  std::vector<std::unordered_map<std::string, Typed>> scopes_;
  ImportReport report_;
  bool has_doubles_ = false;
};

}  // namespace pumice::onnx
