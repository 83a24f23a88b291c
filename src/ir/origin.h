#pragma once

#include <pumice/graph.h>

namespace pumice::ir {

/// Where a node comes from. A pass hands it on to the nodes that it puts in that node's place.
struct Origin {
  std::string label = {};
  /// `lower_precision` must leave the node alone.
  bool keeps_f32 = false;
  /// The node is f16 only because `lower_precision` made it so, and must not overflow.
  bool is_lowered = false;
};

using OriginPtr = std::shared_ptr<const Origin>;

/// Never null.
PUMICE_API const OriginPtr& origin_of(const Node& node);
/// Gives `origin` to the nodes that are added from here on.
void set_origin(const Graph& graph, OriginPtr origin);

/// While one of these lives, the nodes that are added to the graph keep f32 under `Precision::f16`.
class PUMICE_API KeepF32 {
 public:
  explicit KeepF32(const Graph& graph);
  KeepF32(const KeepF32&) = delete;
  KeepF32& operator=(const KeepF32&) = delete;
  ~KeepF32();

 private:
  Graph graph_;
  OriginPtr before_;
};

}  // namespace pumice::ir
