#include "core/check.h"
#include "ir/graph_data.h"

namespace pumice {

using ir::Access;

namespace {

std::vector<Value> values_of(const std::shared_ptr<ir::GraphData>& graph, const std::vector<int>& ids) {
  std::vector<Value> values;
  values.reserve(ids.size());
  for (const int id : ids) values.push_back(Access::value(graph, id));
  return values;
}

const std::shared_ptr<ir::GraphData>& graph_of(const Value& value) {
  PUMICE_CHECK(value, "this Value is empty: it does not come from a graph");
  return Access::data(value);
}

}  // namespace

const TensorType& Value::type() const { return graph_of(*this)->values[id_].type; }

std::int64_t Value::dim(int axis) const {
  PUMICE_CHECK(axis >= -rank() && axis < rank(), "{} has no axis {}", to_string(type()), axis);
  return shape()[axis < 0 ? axis + rank() : axis];
}

Node Value::node() const { return Access::node(graph_, graph_of(*this)->values[id_].node); }
Graph Value::graph() const { return Access::graph(graph_of(*this)); }

std::string Node::op() const { return Access::data(*this).definition->name; }
bool Node::is_primitive() const { return Access::data(*this).definition->decompose == nullptr; }
const Attributes& Node::attributes() const { return Access::data(*this).attributes; }
std::vector<Value> Node::inputs() const { return values_of(graph_, Access::data(*this).inputs); }
std::vector<Value> Node::outputs() const { return values_of(graph_, Access::data(*this).outputs); }
const std::string& Node::name() const { return Access::data(*this).name; }

Value Node::input(int index) const {
  const std::vector<int>& ids = Access::data(*this).inputs;
  PUMICE_CHECK(index >= 0 && index < std::ssize(ids), "{} has no input {}", op(), index);
  return Access::value(graph_, ids[index]);
}

Value Node::output(int index) const {
  const std::vector<int>& ids = Access::data(*this).outputs;
  PUMICE_CHECK(index >= 0 && index < std::ssize(ids), "{} has no output {}", op(), index);
  return Access::value(graph_, ids[index]);
}

Tensor Node::constant() const {
  const ir::ConstantPtr& constant = Access::data(*this).constant;
  PUMICE_CHECK(constant != nullptr, "{} is not a constant", op());
  return constant->load().to(output().dtype());
}

namespace ir {

const OpDef& definition_of(const Node& node) { return *Access::data(node).definition; }
const ConstantPtr& constant_of(const Node& node) { return Access::data(node).constant; }

Value viewed_value(const Value& value) {
  return Access::value(Access::data(value), graph_of(value)->values[value.id()].viewed);
}

std::vector<TensorType> result_types(const Node& node) {
  std::vector<TensorType> types;
  for (const Value& value : node.outputs()) types.push_back(value.type());
  return types;
}

}  // namespace ir
}  // namespace pumice
