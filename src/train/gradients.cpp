// Reverse-mode differentiation. The rules of the ops are in src/ops/.

#include <pumice/train.h>

#include <algorithm>

#include "ir/graph_data.h"
#include "ops/rules.h"
#include "train/gradient_sum.h"
#include "train/recomputation.h"

namespace pumice::train {
namespace {

using ops::Values;

int node_count(const Graph& graph) { return static_cast<int>(ir::Access::data(graph)->nodes.size()); }

/// One sweep back over the nodes from `first` on, to the values in `sources`.
class BackwardPass {
 public:
  BackwardPass(const Graph& graph, int first, const Values& sources) : graph_(graph) {
    for (const Value& source : sources) varying_.insert(source.id());
    for (int i = first; i < node_count(graph); ++i) {
      const Node node = ir::Access::node(ir::Access::data(graph), i);
      if (std::ranges::none_of(node.inputs(), [&](const Value& input) { return varies(input); })) continue;
      nodes_.push_back(node);
      for (const Value& output : node.outputs()) {
        if (is_float(output.dtype())) varying_.insert(output.id());
      }
    }
  }

  void recompute_between(const Values& checkpoints) { recomputation_.emplace(varying_, checkpoints); }

  void add(const Value& value, const Value& gradient) {
    if (!gradient || !varies(value)) return;
    PUMICE_ASSERT(gradient.type() == value.type());
    sums_[value.id()].add(gradient);
  }

  void run() {
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      ir::set_origin(graph_, ir::origin_of(*node));
      Values dy;
      for (const Value& output : node->outputs()) dy.push_back(gradient_of(output));
      if (std::ranges::none_of(dy, [](const Value& value) { return bool(value); })) continue;
      const Values inputs = node->inputs();
      if (sums_[inputs[0].id()].add_if_part(*node, dy[0])) continue;
      const Node forward = recomputation_ ? recomputation_->copy_of(*node) : *node;
      const auto rule = ir::definition_of(forward).gradient;
      const Values dx = rule != nullptr ? rule(forward, dy[0]) : through_decomposition(forward, inputs, dy);
      for (std::size_t i = 0; i < std::min(dx.size(), inputs.size()); ++i) add(inputs[i], dx[i]);
    }
  }

  /// Empty if none reached it.
  Value gradient_of(const Value& value) {
    const auto found = sums_.find(value.id());
    return found == sums_.end() ? Value() : found->second.total(value.type());
  }

 private:
  bool varies(const Value& value) const { return varying_.contains(value.id()); }

  /// The node itself stays, and so does its kernel. Only the parts that the gradient reads are ever run.
  Values through_decomposition(const Node& node, const Values& originals, const Values& dy) const {
    if (node.is_primitive()) fail(ErrorKind::unsupported, "gradients: {} cannot be differentiated", node.op());
    const Values inputs = node.inputs();
    Values sources;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (varies(originals[i])) sources.push_back(inputs[i]);
    }
    const int first = node_count(graph_);
    const Values results = ir::definition_of(node).decompose(inputs, node.attributes(), ir::result_types(node));
    BackwardPass parts(graph_, first, sources);
    for (std::size_t i = 0; i < results.size(); ++i) parts.add(results[i], dy[i]);
    parts.run();
    Values dx;
    std::unordered_set<int> seen;  // A value that is two operands has the gradient of both already.
    for (const Value& input : inputs) dx.push_back(seen.insert(input.id()).second ? parts.gradient_of(input) : Value());
    return dx;
  }

  Graph graph_;
  std::vector<Node> nodes_;
  std::unordered_set<int> varying_;  ///< The floats that depend on a source.
  std::unordered_map<int, GradientSum> sums_;
  std::optional<Recomputation> recomputation_;
};

/// For each value that the loss depends on, the op nearest to it on the way there at which gradients stop.
std::unordered_map<int, std::string> blocking_ops(const Value& loss, BackwardPass& pass) {
  std::unordered_map<int, std::string> blockers{{loss.id(), {}}};
  const std::vector<Node> nodes = loss.graph().nodes();
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    for (const Value& output : node->outputs()) {
      const auto later = blockers.find(output.id());
      if (later == blockers.end()) continue;
      const std::string name = !is_float(output.dtype()) || pass.gradient_of(output) ? node->op() : later->second;
      for (const Value& input : node->inputs()) blockers[input.id()] = name;
    }
  }
  return blockers;
}

/// Gradients take the origins of the nodes that they belong to. The caller's comes back afterwards.
class OriginRestorer {
 public:
  explicit OriginRestorer(const Graph& graph) : graph_(graph), before_(ir::Access::data(graph)->origin) {}
  OriginRestorer(const OriginRestorer&) = delete;
  OriginRestorer& operator=(const OriginRestorer&) = delete;
  ~OriginRestorer() { ir::set_origin(graph_, std::move(before_)); }

 private:
  Graph graph_;
  ir::OriginPtr before_;
};

}  // namespace
}  // namespace pumice::train

namespace pumice {

std::vector<Value> gradients(const Value& loss, const std::vector<Value>& values, const GradientOptions& options) {
  ops::check_float("gradients", "the loss", loss);
  PUMICE_CHECK(loss.type().elements() == 1, "gradients: the loss must have one element, but is {}",
               ops::describe(loss));
  std::vector<Value> kept = values;
  kept.insert(kept.end(), options.checkpoints.begin(), options.checkpoints.end());
  for (std::size_t i = 0; i < kept.size(); ++i) {
    const std::string name =
        i < values.size() ? fmt::format("value {}", i) : fmt::format("checkpoint {}", i - values.size());
    ops::check_float("gradients", name.c_str(), kept[i]);
    PUMICE_CHECK(ir::Access::data(kept[i]) == ir::Access::data(loss), "gradients: {} is not in the graph of the loss",
                 name);
  }

  const Graph graph = loss.graph();
  const train::OriginRestorer restorer(graph);
  train::BackwardPass pass(graph, 0, values);
  if (!options.checkpoints.empty()) pass.recompute_between(kept);
  pass.add(loss, full(graph, loss.dtype(), loss.shape(), 1));
  pass.run();

  std::vector<Value> results;
  std::unordered_map<int, std::string> blockers;
  for (const Value& value : values) {
    const Value gradient = pass.gradient_of(value);
    if (!gradient && value.type().elements() > 0) {
      if (blockers.empty()) blockers = train::blocking_ops(loss, pass);
      if (const auto found = blockers.find(value.id()); found != blockers.end()) {
        fail(ErrorKind::unsupported, "gradients: the loss depends on value {} only through {}, which has no gradient",
             results.size(), found->second);
      }
    }
    results.push_back(gradient ? gradient : full(graph, value.dtype(), value.shape(), 0));
  }
  return results;
}

}  // namespace pumice
