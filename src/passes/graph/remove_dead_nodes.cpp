#include "passes/graph/passes.h"
#include "passes/graph/rewriter.h"

namespace pumice::passes {

Graph remove_dead_nodes(const Graph& graph) {
  if (live_nodes(graph).size() == graph.nodes().size()) return graph;
  Rewriter rewriter(graph);
  return rewriter.run([&](const Node& node, const std::vector<Value>& inputs) { return rewriter.copy(node, inputs); });
}

}  // namespace pumice::passes
