#pragma once

#include <set>
#include <unordered_map>

#include "onnx/spec.h"

namespace pumice::onnx {

/// The part of a graph that computes some tensors from others.
struct Cut {
  std::vector<const NodeSpec*> nodes;  ///< In the file's order.
  /// The targets, and every tensor that those nodes read, with how many of the nodes follow its last reader. That is
  /// -1 for a target.
  std::unordered_map<std::string, std::int64_t> reads;
};

Cut cut_graph(const GraphSpec& graph, const std::vector<std::string>& from, const std::vector<std::string>& to);

/// The names of a graph's own outputs.
std::vector<std::string> output_names(const GraphSpec& graph);
/// Whether an input, an initializer or a node's output has this name.
bool defines_tensor(const GraphSpec& graph, const std::string& name);
/// The graphs in a node's attributes.
std::vector<const GraphSpec*> subgraphs_of(const NodeSpec& node);

}  // namespace pumice::onnx
