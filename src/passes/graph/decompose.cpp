#include <algorithm>

#include "core/check.h"
#include "passes/graph/passes.h"
#include "passes/graph/rewriter.h"

namespace pumice::passes {

Graph decompose(const Graph& graph, const std::function<bool(const Node&)>& keep) {
  constexpr int deepest_nesting = 16;
  Graph current = graph;
  const auto stays = [&](const Node& node) { return node.is_primitive() || keep(node); };
  for (int round = 0; !std::ranges::all_of(live_nodes(current), stays); ++round) {
    PUMICE_ASSERT(round < deepest_nesting);
    Rewriter rewriter(current);
    current = rewriter.run([&](const Node& node, const std::vector<Value>& inputs) {
      if (stays(node)) return rewriter.copy(node, inputs);
      return ir::definition_of(node).decompose(inputs, node.attributes(), ir::result_types(node));
    });
  }
  return remove_dead_nodes(current);
}

}  // namespace pumice::passes
