#include <algorithm>

#include "ir/ir.h"
#include "passes/graph/overflow.h"
#include "passes/graph/passes.h"

namespace pumice::passes {

Prepared prepare(const Graph& graph, const std::shared_ptr<const WeightSource>& source, const Backend& backend,
                 const CompileOptions& options) {
  Prepared prepared{graph, graph};
  Graph& current = prepared.graph;
  const auto after = [&](const std::string& pass, const Graph& result) {
    current = result;
    if (options.log_passes) prepared.log += "after " + pass + ": " + current.to_string() + "\n";
  };
  const auto keep = [&](const Node& node) { return !options.force_decomposition && backend.supports(node); };
  const bool half = options.precision == Precision::f16 ||
                    (options.precision == Precision::int8 && backend.info().precision == Precision::f16);

  after("bind_params", bind_params(current, source));
  // The backend is asked about the node that it would get, so one that may become f16 waits for that.
  const auto keep_for_now = [&](const Node& node) {
    return (half && !options.force_decomposition && ir::definition_of(node).half != ir::Half::never) || keep(node);
  };
  after("decompose", decompose(current, keep_for_now));
  while (half) {
    after("lower_precision", lower_precision(current));
    if (std::ranges::all_of(current.nodes(), [&](const Node& node) { return node.is_primitive() || keep(node); }))
      break;
    after("decompose", decompose(current, keep));
  }
  after("fold_constants", fold_constants(current));
  if (options.optimize) after("remove_duplicates", remove_duplicates(current));
  after("remove_dead_nodes", remove_dead_nodes(current));
  prepared.unwatched = current;
  if (half && dynamic_cast<const WatchesOverflow*>(&backend) == nullptr) {
    after("watch_overflow", remove_dead_nodes(fold_constants(watch_overflow(current, prepared.overflow_sites))));
  }
  ir::verify(current);
  return prepared;
}

}  // namespace pumice::passes
