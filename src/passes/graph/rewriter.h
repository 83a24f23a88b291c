#pragma once

#include <functional>

#include "ir/ir.h"

namespace pumice::passes {

/// Builds a new graph from an old one, node by node. Nodes that no output or update needs are left out.
class Rewriter {
 public:
  /// Gives the new values for an old node, whose operands are already rewritten.
  using Rule = std::function<std::vector<Value>(const Node& node, const std::vector<Value>& inputs)>;

  explicit Rewriter(const Graph& source);

  Graph run(const Rule& rule);
  /// The node as it is, over new operands.
  std::vector<Value> copy(const Node& node, const std::vector<Value>& inputs);
  /// The new value for an old one; empty until its node has been visited.
  const Value& operator[](const Value& old) const { return mapped_[old.id()]; }
  const Graph& graph() const { return result_; }

 private:
  Graph source_;
  Graph result_;
  std::vector<Value> mapped_;
};

/// Those that an output or an update needs, and the inputs and states.
std::vector<Node> live_nodes(const Graph& graph);

/// For each value, the nodes that read it, once for each operand.
std::vector<std::vector<Node>> readers_of(const Graph& graph);

using ir::viewed_value;

}  // namespace pumice::passes
