#pragma once

// What the library may do to a graph beyond its public interface.

#include "ir/constant.h"
#include "ir/op.h"
#include "ir/origin.h"

namespace pumice::ir {

/// Adds a node to the graph of its inputs, after `definition.check`. Throws if they come from different graphs.
PUMICE_API std::vector<Value> append(const OpDef& definition, const std::vector<Value>& inputs, Attributes attributes,
                                     std::vector<TensorType> results);

/// Adds a constant whose value has `dtype`.
Value append_constant(const Graph& graph, ConstantPtr constant, DType dtype);

PUMICE_API const OpDef& definition_of(const Node& node);
inline Op op_of(const Node& node) { return definition_of(node).op; }
inline Op op_of(const Value& value) { return op_of(value.node()); }
PUMICE_API std::vector<TensorType> result_types(const Node& node);
/// Null unless the node is a constant.
const ConstantPtr& constant_of(const Node& node);
/// What a chain of views starts from.
Value viewed_value(const Value& value);
/// The state that one of `Graph::updates` names.
Value state_named(const Graph& graph, const std::string& name);

/// Makes it an error to add a node, an output or an update, through any handle.
void freeze(const Graph& graph);

/// Checks every node again, and the graph's order, outputs and updates.
void verify(const Graph& graph);

}  // namespace pumice::ir
