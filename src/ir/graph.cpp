#include "core/check.h"
#include "ir/graph_data.h"

namespace pumice {
namespace ir {
namespace {

constexpr OpDef input_leaf{Op::input, "input"};
constexpr OpDef state_leaf{Op::state, "state"};
constexpr OpDef param_leaf{Op::param, "param"};
constexpr OpDef constant_leaf{Op::constant, "constant"};

void check_unfrozen(const GraphData& graph, const char* what) {
  PUMICE_CHECK(!graph.is_frozen, "{}: graph '{}' belongs to an executable, which is immutable", what, graph.name);
}

std::vector<Value> add_node(const std::shared_ptr<GraphData>& graph, NodeData node, std::vector<TensorType> results) {
  check_unfrozen(*graph, node.definition->name);
  for (const TensorType& type : results) {
    try {
      type.bytes();
    } catch (const Error& error) {
      fail(error.kind(), "{}{}: {}", node.definition->name, node.name.empty() ? "" : " '" + node.name + "'",
           error.what());
    }
  }
  std::vector<Value> values;
  for (TensorType& type : results) {
    const auto id = static_cast<int>(graph->values.size());
    node.outputs.push_back(id);
    values.push_back(Access::value(graph, id));
    const int viewed = is_view(node.definition->op) ? graph->values[node.inputs[0]].viewed : id;
    graph->values.push_back({std::move(type), static_cast<int>(graph->nodes.size()), viewed});
  }
  node.origin = graph->origin;
  graph->nodes.push_back(std::move(node));
  return values;
}

Value add_leaf(const std::shared_ptr<GraphData>& graph, const OpDef& leaf, std::string name, TensorType type,
               ConstantPtr constant = {}) {
  return add_node(graph, {&leaf, {}, {}, {}, std::move(name), std::move(constant)}, {std::move(type)})[0];
}

/// Inputs, states and outputs share one namespace, since a session finds them by name.
void check_unused_name(const GraphData& graph, const char* what, const std::string& name) {
  PUMICE_CHECK(!name.empty(), "{}: the name is empty", what);
  PUMICE_CHECK(!graph.ports.contains(name), "{}: graph '{}' already has an input, state or output named '{}'", what,
               graph.name, name);
}

void add_port(GraphData& graph, std::vector<NamedId>& list, std::string name, const Value& value) {
  list.push_back({name, value.id()});
  try {
    graph.ports.emplace(std::move(name), Port{value.id()});
  } catch (...) {
    list.pop_back();
    throw;
  }
}

void check_member(const std::shared_ptr<GraphData>& graph, const char* what, const Value& value) {
  PUMICE_CHECK(value, "{}: an operand is an empty Value", what);
  PUMICE_CHECK(Access::data(value) == graph, "{}: a value of graph '{}' cannot be used in another graph, '{}'", what,
               value.graph().name(), graph->name);
}

std::vector<NamedValue> named_values(const std::shared_ptr<GraphData>& graph, const std::vector<NamedId>& list) {
  std::vector<NamedValue> values;
  values.reserve(list.size());
  for (const NamedId& entry : list) values.push_back({entry.name, Access::value(graph, entry.value)});
  return values;
}

}  // namespace

std::vector<Value> append(const OpDef& definition, const std::vector<Value>& inputs, Attributes attributes,
                          std::vector<TensorType> results) {
  PUMICE_CHECK(!inputs.empty(), "{}: there are no operands", definition.name);
  const std::shared_ptr<GraphData>& graph = Access::data(inputs[0]);
  std::vector<int> ids;
  for (const Value& input : inputs) {
    check_member(graph, definition.name, input);
    ids.push_back(input.id());
  }
  if (definition.check != nullptr) definition.check(inputs, attributes, results);
  return add_node(graph, {&definition, std::move(ids), {}, std::move(attributes), {}, {}}, std::move(results));
}

Value append_constant(const Graph& graph, ConstantPtr constant, DType dtype) {
  return add_leaf(Access::data(graph), constant_leaf, constant->key + ":" + to_string(dtype),
                  {dtype, constant->stored.shape}, constant);
}

void freeze(const Graph& graph) { Access::data(graph)->is_frozen = true; }

Value state_named(const Graph& graph, const std::string& name) {
  const std::shared_ptr<GraphData>& data = Access::data(graph);
  const auto port = data->ports.find(name);
  PUMICE_ASSERT(port != data->ports.end());
  return Access::value(data, port->second.value);
}

}  // namespace ir

Graph::Graph(std::string name) : data_(std::make_shared<ir::GraphData>()) { data_->name = std::move(name); }
Graph::Graph(std::shared_ptr<ir::GraphData> data) : data_(std::move(data)) {}

Value Graph::input(std::string name, DType dtype, Shape shape) {
  ir::check_unused_name(*data_, "input", name);
  Value value = ir::add_leaf(data_, ir::input_leaf, name, {dtype, std::move(shape)});
  ir::add_port(*data_, data_->inputs, std::move(name), value);
  return value;
}

Value Graph::state(std::string name, DType dtype, Shape shape) {
  ir::check_unused_name(*data_, "state", name);
  Value value = ir::add_leaf(data_, ir::state_leaf, name, {dtype, std::move(shape)});
  ir::add_port(*data_, data_->states, std::move(name), value);
  return value;
}

Value Graph::param(std::string name, DType dtype, Shape shape) {
  PUMICE_CHECK(!name.empty(), "param: the name is empty");
  return ir::add_leaf(data_, ir::param_leaf, std::move(name), {dtype, std::move(shape)});
}

Value Graph::constant(const Tensor& tensor) { return ir::append_constant(*this, ir::literal(tensor), tensor.dtype()); }

void Graph::update(const Value& state, const Value& next) {
  ir::check_unfrozen(*data_, "update");
  ir::check_member(data_, "update", state);
  ir::check_member(data_, "update", next);
  PUMICE_CHECK(ir::op_of(state) == ir::Op::state, "update: the target is a result of {}, not a state",
               state.node().op());
  const std::string& name = state.node().name();
  bool& is_updated = data_->ports.at(name).is_updated;
  PUMICE_CHECK(!is_updated, "update: state '{}' is already updated", name);
  PUMICE_CHECK(next.type() == state.type(), "update: state '{}' is {}, but its next value is {}", name,
               pumice::to_string(state.type()), pumice::to_string(next.type()));
  data_->updates.push_back({name, next.id()});
  is_updated = true;
}

void Graph::output(std::string name, const Value& value) {
  ir::check_unfrozen(*data_, "output");
  ir::check_unused_name(*data_, "output", name);
  ir::check_member(data_, "output", value);
  ir::add_port(*data_, data_->outputs, std::move(name), value);
}

const std::string& Graph::name() const { return data_->name; }
int Graph::value_count() const { return static_cast<int>(data_->values.size()); }
std::vector<NamedValue> Graph::inputs() const { return ir::named_values(data_, data_->inputs); }
std::vector<NamedValue> Graph::states() const { return ir::named_values(data_, data_->states); }
std::vector<NamedValue> Graph::outputs() const { return ir::named_values(data_, data_->outputs); }
std::vector<NamedValue> Graph::updates() const { return ir::named_values(data_, data_->updates); }

std::vector<Node> Graph::nodes() const {
  std::vector<Node> nodes;
  nodes.reserve(data_->nodes.size());
  for (int i = 0; i < std::ssize(data_->nodes); ++i) nodes.push_back(ir::Access::node(data_, i));
  return nodes;
}

}  // namespace pumice
