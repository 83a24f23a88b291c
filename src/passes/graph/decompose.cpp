#include "core/check.h"
#include "passes/graph/passes.h"
#include "passes/graph/rewriter.h"

namespace pumice::passes {

Graph decompose(const Graph& graph, const std::function<bool(const Node&)>& keep) {
  constexpr int deepest_nesting = 16;
  Graph current = graph;
  bool changed = true;
  for (int round = 0; changed; ++round) {
    PUMICE_ASSERT(round < deepest_nesting);
    changed = false;
    Rewriter rewriter(current);
    current = rewriter.run([&](const Node& node, const std::vector<Value>& inputs) {
      if (node.is_primitive() || keep(node)) return rewriter.copy(node, inputs);
      changed = true;
      return ir::definition_of(node).decompose(inputs, node.attributes(), ir::result_types(node));
    });
  }
  return current;
}

}  // namespace pumice::passes
