#include <algorithm>

#include "ir/ir.h"
#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

// No primitive scatters, so each entry of the result gathers the updates that are aimed at it.

std::string_view read_reduction(Call& call) { return call.choice("reduction", {"none", "add", "mul", "max", "min"}); }

/// For each of `rows` rows, the last update aimed at it, or -1.
Value last_writers(Call& call, const Value& targets, std::int64_t rows) {
  std::vector<std::int32_t> writers(table_size({rows}), -1);
  std::int32_t update = 0;
  for (const std::int64_t row : call.fold(targets).to_vector<std::int64_t>()) {
    PUMICE_CHECK(row >= 0 && row < rows, "an index is out of range");
    writers[row] = update++;
  }
  return call.constant(Tensor({rows}, writers));
}

/// x [R, C] with each row of `updates` [U, C] written to the row that the constant `targets` names.
Value write_known_rows(Call& call, const Value& x, const Value& targets, const Value& updates) {
  const Value writers = last_writers(call, targets, x.dim(0));
  return select(unsqueeze(less(writers, 0), 1), x, gather(updates, writers));
}

/// x [..., R] with `updates` [..., U] written to, or combined with, the entries that the i32 `targets` name. Those
/// broadcast to the updates. It compares every target with all R positions.
Value scatter_along_last(const Value& x, const Value& targets, const Value& updates, std::string_view reduction) {
  const Value aimed = equal(positions_in(x.graph(), {x.dim(-1), 1}), unsqueeze(targets, -2));
  if (reduction == "none") {
    const Value writers = max(select(aimed, positions_in(x.graph(), {targets.dim(-1)}), -1), -1);
    return select(less(writers, 0), x, gather_elements(updates, broadcast_to(writers, x.shape()), -1));
  }
  const Value offered = unsqueeze(updates, -2);
  if (reduction == "add") return x + sum(select(aimed, offered, 0), -1);
  if (reduction == "mul") return x * product(select(aimed, offered, 1), -1);
  const Value candidates = select(aimed, offered, unsqueeze(x, -1));
  return reduction == "max" ? maximum(x, max(candidates, -1)) : minimum(x, min(candidates, -1));
}

/// An exported slice assignment lists every combination of one list of positions for each axis. This finds the lists,
/// or gives none.
Values lists_behind(const Value& indices) {
  const int depth = indices.rank() - 1;
  const Node joining = indices.node();
  if (ir::op_of(joining) != ir::Op::concat || joining.attributes().integer("axis") != depth ||
      indices.dim(-1) != depth || std::ssize(joining.inputs()) != depth) {
    return {};
  }
  const Shape combinations = sizes_between(indices, 0, depth);
  Values lists;
  for (int axis = 0; axis < depth; ++axis) {
    Value list = joining.input(axis);
    if (ir::op_of(list) == ir::Op::reshape) list = list.node().input(0);
    if (list.shape() != combinations) return {};
    if (ir::op_of(list) == ir::Op::broadcast) list = list.node().input(0);
    if (list.type().elements() != combinations[axis] || list.dim(axis) != combinations[axis]) return {};
    lists.push_back(reshape(list, {combinations[axis]}));
  }
  return lists;
}

Value write_known_combinations(Call& call, const Value& x, const Values& lists, Value updates) {
  Value untouched;
  for (int axis = 0; axis < std::ssize(lists); ++axis) {
    const Value writers = last_writers(call, wrapped_index(lists[axis], x.dim(axis)), x.dim(axis));
    const Value missed = along_axis(less(writers, 0), axis, x.rank());
    untouched = untouched ? logical_or(untouched, missed) : missed;
    updates = gather(updates, writers, axis);
  }
  return select(untouched, x, updates);
}

Values convert_scatter_nd(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  const Value updates = call.input(2);
  const std::string_view reduction = read_reduction(call);
  require_rank(indices, 1, "the indices");
  const auto depth = static_cast<int>(std::min<std::int64_t>(indices.dim(-1), x.rank()));
  const int tuple_axis = indices.rank() - 1;
  PUMICE_CHECK(is_index(indices.dtype()) && depth == indices.dim(-1) &&
                   updates.shape() == joined(sizes_between(indices, 0, tuple_axis), sizes_between(x, depth, x.rank())),
               "indices {} and updates {} do not fit {}", to_string(indices.type()), to_string(updates.shape()),
               to_string(x.shape()));
  if (updates.type().elements() == 0) return {x};
  const bool writes_known_places = reduction == "none" && call.is_constant(1);
  if (const Values lists = lists_behind(indices); writes_known_places && !lists.empty()) {
    return {write_known_combinations(call, x, lists, updates)};
  }
  const Value rows = flattened(x, depth), new_rows = flattened(updates, tuple_axis);
  const Value targets = reshape(flat_indices(indices, sizes_between(x, 0, depth)), {new_rows.dim(0)});
  if (writes_known_places) return {reshape(write_known_rows(call, rows, targets, new_rows), x.shape())};
  const Value columns = scatter_along_last(transpose(rows, 0, 1), targets, transpose(new_rows, 0, 1), reduction);
  return {reshape(transpose(columns, 0, 1), x.shape())};
}

Values convert_scatter_elements(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  const Value updates = call.input(2);
  const std::string_view reduction = read_reduction(call);
  const int axis = call.axis(0, x.rank()), last = x.rank() - 1;
  PUMICE_CHECK(is_index(indices.dtype()) && indices.shape() == updates.shape() && indices.rank() == x.rank(),
               "indices {} and updates {} do not fit {}", to_string(indices.type()), to_string(updates.shape()),
               to_string(x.shape()));
  if (updates.type().elements() == 0) return {x};
  if (reduction == "none" && call.is_constant(1)) {
    const Value targets = gather_elements(positions_in(call.graph(), x.shape()), indices, axis);
    return {reshape(write_known_rows(call, flattened(x, x.rank()), targets, flattened(updates, x.rank())), x.shape())};
  }
  // On the other axes the indices may be shorter than x. The rest is aimed nowhere.
  Integers none(x.rank()), rest(x.rank());
  for (int other = 0; other <= last; ++other) {
    if (other != axis) rest[other] = x.dim(other) - indices.dim(other);
    PUMICE_CHECK(rest[other] >= 0, "indices {} do not fit {}", to_string(indices.shape()), to_string(x.shape()));
  }
  const Value targets = pad(wrapped_index(cast(indices, DType::i32), x.dim(axis)), none, rest, {.value = -1});
  const Value result = scatter_along_last(move_axis(x, axis, last), move_axis(targets, axis, last),
                                          move_axis(pad(updates, none, rest), axis, last), reduction);
  return {move_axis(result, last, axis)};
}

}  // namespace

Converters scatter_converters() {
  return {{"ScatterElements", convert_scatter_elements}, {"ScatterND", convert_scatter_nd}};
}

}  // namespace pumice::onnx
