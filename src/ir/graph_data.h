#pragma once

#include <deque>
#include <unordered_map>

#include "ir/ir.h"

namespace pumice::ir {

struct NodeData {
  const OpDef* definition;
  std::vector<int> inputs;
  std::vector<int> outputs;
  Attributes attributes;
  std::string name;
  ConstantPtr constant;
  OriginPtr origin = {};
};

struct ValueData {
  TensorType type;
  int node;
  int viewed;  ///< The value that a chain of views starts from; its own id if it is no view.
};

struct NamedId {
  std::string name;
  int value;
};

/// An input, state or output.
struct Port {
  int value;
  bool is_updated = false;
};

/// Deques, so that a reference to a shape stays valid while nodes are added.
struct GraphData {
  std::string name;
  std::deque<NodeData> nodes;
  std::deque<ValueData> values;
  std::vector<NamedId> inputs, states, outputs, updates;
  std::unordered_map<std::string, Port> ports;
  bool is_frozen = false;
  OriginPtr origin = std::make_shared<Origin>();  ///< Of the next node.
};

/// The door between the public handles and their data.
struct Access {
  static const std::shared_ptr<GraphData>& data(const Graph& graph) { return graph.data_; }
  static const std::shared_ptr<GraphData>& data(const Value& value) { return value.graph_; }
  static const NodeData& data(const Node& node) { return node.graph_->nodes[node.index_]; }
  static Graph graph(std::shared_ptr<GraphData> data) { return Graph(std::move(data)); }

  static Value value(std::shared_ptr<GraphData> graph, int id) {
    Value value;
    value.graph_ = std::move(graph);
    value.id_ = id;
    return value;
  }

  static Node node(std::shared_ptr<GraphData> graph, int index) {
    Node node;
    node.graph_ = std::move(graph);
    node.index_ = index;
    return node;
  }
};

}  // namespace pumice::ir
