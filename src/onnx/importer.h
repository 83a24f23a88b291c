#pragma once

#include <pumice/onnx.h>

#include <unordered_map>

#include "onnx/cut.h"
#include "onnx/fold.h"
#include "onnx/idioms.h"
#include "onnx/initializers.h"
#include "onnx/stages.h"

namespace pumice::onnx {

/// The nodes between `from` and `to`. Throws if a name is wrong or an op is not supported.
Cut checked_cut(const ModelSpec& model, const std::vector<std::string>& from, const std::vector<std::string>& to);
/// ONNX lets an output repeat the name of an input or of another output; a graph does not. Adds the result to `taken`.
std::string unique_name(const std::string& name, std::set<std::string>& taken);

/// One import: converts a model's nodes, in order, into a graph.
class Importer {
 public:
  /// The first three must outlive the importer. With `run_stage`, sizes may depend on the data, and `run` gives the
  /// last stage.
  Importer(const ModelSpec& model, const Initializers& initializers, const ImportOptions& options,
           Stager::Runner run_stage = {});
  Graph run(const Cut& cut, ImportReport& report);

  const ModelSpec& model() const { return model_; }
  Graph& graph() { return graph_; }
  Folder& folder() { return folder_; }

  /// An ONNX tensor that is in scope.
  Typed lookup(const std::string& name);
  Typed constant(const TensorSpec& tensor);
  /// Converts a subgraph in place, and gives its outputs.
  std::vector<Typed> inline_branch(const GraphSpec& branch, const std::vector<Typed>& arguments);
  /// The same for the body of a loop.
  std::vector<Typed> inline_iteration(const GraphSpec& body, const std::vector<Typed>& arguments);
  /// The results of a function that runs between two stages. Unless it is random, constant operands need no stage.
  std::vector<Value> on_host(const std::string& op, const std::vector<Value>& operands, HostFunction function,
                             bool is_random);
  /// Whether an op has run on the host, and `value` takes little more work there.
  bool is_near_host(const Value& value) const { return !host_ops_.empty() && stager_ && stager_->is_small({value}); }

 private:
  struct Scope {
    const Cut* cut;
    std::unordered_map<std::string, Typed> tensors = {};
    /// How many of the cut's nodes follow the one that is being converted.
    std::int64_t followers = 0;
    /// What the latest iteration of that node gave, which has no name in any scope.
    std::vector<Typed> carried = {};
  };

  std::vector<Value> live_values() const;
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
  std::vector<Scope> scopes_;
  std::optional<Stager> stager_;
  std::set<std::string> host_ops_;
  ImportReport report_;
  std::int64_t iterations_ = 0;
  bool has_doubles_ = false;
};

}  // namespace pumice::onnx
