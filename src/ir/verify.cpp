#include "core/check.h"
#include "ir/ir.h"

namespace pumice::ir {

void verify(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    const std::vector<Value> inputs = node.inputs();
    for (const Value& input : inputs) PUMICE_ASSERT(input.id() < node.output().id());
    if (const ConstantPtr& constant = constant_of(node)) {
      const TensorType& type = node.output().type();
      PUMICE_ASSERT(constant->stored.shape == type.shape);
      PUMICE_ASSERT(constant->stored.dtype == type.dtype ||
                    (type.dtype == DType::f32 && is_float(constant->stored.dtype)));
    }
    if (const auto check = definition_of(node).check) check(inputs, node.attributes(), result_types(node));
  }
  for (const NamedValue& next : graph.updates()) {
    const Value state = state_named(graph, next.name);
    PUMICE_ASSERT(op_of(state) == Op::state && state.type() == next.value.type());
  }
}

}  // namespace pumice::ir
