#include "plan/lowering.h"

#include <algorithm>
#include <climits>

namespace pumice::plan {

Lowering::Lowering(const Graph& graph, Plan& plan, const Target& target)
    : Builder(plan, target),
      views_(graph.value_count()),
      last_reader_(graph.value_count()),
      is_updated_state_(graph.value_count()) {
  for (const Node& node : graph.nodes()) {
    for (const Value& input : node.inputs()) last_reader_[ir::viewed_value(input).id()] = node.output().id();
  }
  for (const auto& list : {graph.outputs(), graph.updates()}) {
    for (const NamedValue& entry : list) last_reader_[ir::viewed_value(entry.value).id()] = INT_MAX;
  }
  for (const NamedValue& next : graph.updates()) is_updated_state_[ir::state_named(graph, next.name).id()] = true;
}

View Lowering::writable(const Node& node, int index) {
  const Value value = node.input(index);
  const View& view = (*this)[value];
  const bool owns_memory = !ir::is_view(ir::op_of(value)) &&
                           (!ir::is_leaf(ir::op_of(value)) || is_updated_state_[value.id()]) && view.is_contiguous();
  const auto uses =
      std::ranges::count_if(node.inputs(), [&](const Value& in) { return ir::viewed_value(in).is(value); });
  if (owns_memory && uses == 1 && last_reader_[value.id()] == node.output().id()) return view;
  View result = temporary(value.dtype(), value.shape());
  copy(view, result);
  return result;
}

View Lowering::result(const Node& node, const Shape& order) {
  return temporary(node.output().dtype(), node.output().shape(), order);
}

View Lowering::rows(const View& view) {
  const std::int64_t columns = view.size(view.rank() - 1);
  const View matrix = reshape(view, {view.elements() / columns, columns});
  return has_adjacent_rows(matrix) ? matrix : materialize(matrix, matrix.dtype);
}

}  // namespace pumice::plan
