#include <pumice/array_ops.h>

#include <algorithm>

#include "ir/ir.h"
#include "onnx/ops/window.h"

namespace pumice::onnx {
namespace {

// Where the indices are constant, the import inverts them, and each entry of the result gathers its update.

ScatterMode read_reduction(Call& call) {
  const std::string_view word = call.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (word == "none") return ScatterMode::replace;
  if (word == "add") return ScatterMode::add;
  if (word == "mul") return ScatterMode::multiply;
  return word == "max" ? ScatterMode::maximum : ScatterMode::minimum;
}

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
  const ScatterMode reduction = read_reduction(call);
  require_rank(indices, 1, "the indices");
  const auto depth = static_cast<int>(std::min<std::int64_t>(indices.dim(-1), x.rank()));
  const int tuple_axis = indices.rank() - 1;
  PUMICE_CHECK(is_index(indices.dtype()) && depth == indices.dim(-1) &&
                   updates.shape() == joined(sizes_between(indices, 0, tuple_axis), sizes_between(x, depth, x.rank())),
               "indices {} and updates {} do not fit {}", to_string(indices.type()), to_string(updates.shape()),
               to_string(x.shape()));
  if (updates.type().elements() == 0) return {x};
  const bool writes_known_places = reduction == ScatterMode::replace && call.is_constant(1);
  if (const Values lists = lists_behind(indices); writes_known_places && !lists.empty()) {
    return {write_known_combinations(call, x, lists, updates)};
  }
  const Value rows = flattened(x, depth), new_rows = flattened(updates, tuple_axis);
  const Value targets = reshape(flat_indices(indices, sizes_between(x, 0, depth)), {new_rows.dim(0)});
  if (writes_known_places) return {reshape(write_known_rows(call, rows, targets, new_rows), x.shape())};
  return {reshape(scatter(rows, targets, new_rows, 0, reduction), x.shape())};
}

Values convert_scatter_elements(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  const Value updates = call.input(2);
  const ScatterMode reduction = read_reduction(call);
  const int axis = call.axis(0, x.rank());
  PUMICE_CHECK(is_index(indices.dtype()) && indices.shape() == updates.shape() && indices.rank() == x.rank(),
               "indices {} and updates {} do not fit {}", to_string(indices.type()), to_string(updates.shape()),
               to_string(x.shape()));
  if (updates.type().elements() == 0) return {x};
  if (reduction == ScatterMode::replace && call.is_constant(1)) {
    const Value targets = gather_elements(positions_in(call.graph(), x.shape()), indices, axis);
    return {reshape(write_known_rows(call, flattened(x, x.rank()), targets, flattened(updates, x.rank())), x.shape())};
  }
  return {scatter_elements(x, indices, updates, axis, reduction)};
}

/// Writes into a KV cache, from a position for each entry of the batch.
Values convert_tensor_scatter(Call& call) {
  const Value cache = call.input(0), update = call.input(1);
  const int axis = call.axis(-2, cache.rank());
  Shape fitting = cache.shape();
  if (update.rank() == cache.rank()) fitting[axis] = std::min(fitting[axis], update.dim(axis));
  PUMICE_CHECK(axis > 0 && update.shape() == fitting, "an update of {} does not fit {} along axis {}",
               to_string(update.shape()), to_string(cache.shape()), axis);
  const bool wraps = call.choice("mode", {"linear", "circular"}) == "circular";
  const Value starts = call.optional_input(2);
  if (update.type().elements() == 0) return {cache};
  Value source = along_axis(cast(positions_in(call.graph(), {cache.dim(axis)}), DType::i64), axis, cache.rank());
  if (starts) source = source - along_axis(starts, 0, cache.rank());
  if (wraps) source = wrapped_index(remainder(source, cache.dim(axis)), cache.dim(axis));
  const Value is_written = logical_and(greater_equal(source, 0), less(source, update.dim(axis)));
  return {select(is_written, gather_elements(update, broadcast_to(source, cache.shape()), axis), cache)};
}

/// `axis` holds each tap's entries for all the blocks. Gives the sum of those that fall on each of `length` places.
Value overlap_added(const Value& x, int axis, const Window& window, std::int64_t length) {
  const std::int64_t nowhere = checked_count(x.dim(axis), 1, "taps times blocks"), blocks = nowhere / window.size;
  std::vector<std::int32_t> sources(table_size({window.size, length}));
  for (std::int64_t i = 0; i < std::ssize(sources); ++i) {
    const std::int64_t tap = i / length, start = i % length + window.before - tap * window.dilation;
    const bool is_hit = start >= 0 && start % window.stride == 0 && start / window.stride < blocks;
    sources[i] = static_cast<std::int32_t>(is_hit ? tap * blocks + start / window.stride : nowhere);
  }
  return sum(gather(pad_axis(x, axis, 0, 1), x.graph().constant(Tensor({window.size, length}, sources)), axis), axis);
}

Values convert_col2im(Call& call) {
  const Value columns = call.input(0);
  const Integers image = call.known_integers(1), kernel = call.known_integers(2);
  const int count = static_cast<int>(std::min<std::size_t>(image.size(), max_rank));
  const std::vector<Window> windows = read_windows(call, joined({1, 1}, image), kernel);
  Shape blocks, merged;
  std::vector<int> order{0, 1};
  for (int i = 0; i < count; ++i) {
    const Window& window = windows[i];
    const std::int64_t slack = image[i] + window.before + window.after - window.span();
    blocks.push_back(checked_count(slack, 0, "the padded image less a block") / window.stride + 1);
    merged.push_back(element_count({window.size, blocks[i]}));
    order.insert(order.end(), {2 + i, 2 + count + i});
  }
  PUMICE_CHECK(
      columns.rank() == 3 && columns.dim(1) % element_count(kernel) == 0 && columns.dim(2) == element_count(blocks),
      "{} does not fit {} blocks of {}", to_string(columns.shape()), to_string(blocks), to_string(kernel));
  const Shape planes{columns.dim(0), columns.dim(1) / element_count(kernel)};
  Value x = reshape(transpose(reshape(columns, joined(joined(planes, kernel), blocks)), order), joined(planes, merged));
  for (int i = 0; i < count; ++i) x = overlap_added(x, 2 + i, windows[i], image[i]);
  return {x};
}

}  // namespace

Converters scatter_converters() {
  return {{"Col2Im", convert_col2im},
          {"Scatter", convert_scatter_elements},
          {"ScatterElements", convert_scatter_elements},
          {"ScatterND", convert_scatter_nd},
          {"TensorScatter", convert_tensor_scatter}};
}

}  // namespace pumice::onnx
