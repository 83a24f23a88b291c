#include <unordered_map>

#include "passes/graph/passes.h"
#include "passes/graph/rewriter.h"

namespace pumice::passes {

Graph remove_duplicates(const Graph& graph) {
  Rewriter rewriter(graph);
  std::unordered_map<std::string, std::vector<Value>> seen;
  return rewriter.run([&](const Node& node, const std::vector<Value>& inputs) {
    std::string key = node.op() + ' ' + node.attributes().to_string();
    for (const Value& result : node.outputs()) key += to_string(result.type());
    for (const Value& input : inputs) key += '%' + std::to_string(input.id());
    key += (ir::origin_of(node)->is_lowered ? '!' : ' ') + node.name();
    auto [entry, is_new] = seen.try_emplace(std::move(key));
    if (is_new) entry->second = rewriter.copy(node, inputs);
    return entry->second;
  });
}

}  // namespace pumice::passes
