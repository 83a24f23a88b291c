#pragma once

#include <unordered_map>
#include <unordered_set>

#include <pumice/graph.h>

namespace pumice::train {

/// Copies of the forward pass's nodes, each made when it is first asked for. Nodes run in the order they were added,
/// so the backward pass then holds the values between two checkpoints only while it is between them.
class Recomputation {
 public:
  /// Only the values whose ids are in `varying`, which must outlive this, are computed again.
  Recomputation(const std::unordered_set<int>& varying, const std::vector<Value>& checkpoints);

  Node copy_of(const Node& node);

 private:
  const std::unordered_set<int>& varying_;
  std::unordered_set<int> kept_;
  std::unordered_map<int, Value> copies_;
};

}  // namespace pumice::train
