#include <pumice/array_ops.h>

#include <bit>

#include "ops/axes.h"
#include "ops/scan.h"

namespace pumice::ops {
namespace {

TensorType scatter_type(const Values& inputs, const Attributes& attributes) {
  check_operand_count("scatter", inputs, 3, 3);
  const Value &x = inputs[0], &updates = inputs[2];
  check_wide("scatter", x, 3);
  check_wide("scatter", updates, 3);
  check_type("scatter", "indices", inputs[1], {DType::i32, {x.dim(0), updates.dim(1)}});
  check_type("scatter", "updates", updates, {x.dtype(), with_size(x.shape(), 1, updates.dim(1))});
  const std::int64_t mode = attributes.integer("mode");
  PUMICE_CHECK(mode >= 0 && mode <= static_cast<int>(ScatterMode::maximum), "scatter: there is no mode {}", mode);
  return x.type();
}

Value scatter_join(ScatterMode mode, const Value& a, const Value& b) {
  switch (mode) {
    case ScatterMode::add: return a + b;
    case ScatterMode::multiply: return a * b;
    case ScatterMode::minimum: return minimum(a, b);
    case ScatterMode::maximum: return maximum(a, b);
    default: return b;
  }
}

/// For each of `wanted`, the last place in its row of `sorted` that holds no more; else 0. A binary search.
Value last_at_most(const Value& sorted, const Value& wanted) {
  const std::int64_t length = sorted.dim(1);
  Value place = full(sorted.graph(), DType::i32, wanted.shape(), 0);
  for (std::uint64_t step = std::bit_floor(static_cast<std::uint64_t>(length - 1)); step > 0; step /= 2) {
    const Value further = minimum(place + step, length - 1);
    place = select(less(wanted, gather_elements(sorted, further, 1)), place, further);
  }
  return place;
}

/// Rows `picks` [B, N] of x [B, U, C].
Value picked_rows(const Value& x, const Value& picks) {
  return gather_elements(x, broadcast_to(unsqueeze(picks, 2), with_size(x.shape(), 1, picks.dim(1))), 1);
}

/// Sorting brings together the updates of each row. A scan joins them, and the row gathers the last.
Values decompose_scatter(const Values& inputs, const Attributes& attributes, const Types& /*results*/) {
  const Value& x = inputs[0];
  const ir::KeepF32 keep(x.graph());
  const auto mode = static_cast<ScatterMode>(attributes.integer("mode"));
  const auto [targets, order] = sort(inputs[1]);
  Value joined = picked_rows(inputs[2], order);
  if (mode != ScatterMode::replace) {
    joined = prefix_scan({unsqueeze(targets, 2), joined}, [mode](const Values& a, const Values& b) {
      return Values{b[0], select(equal(a[0], b[0]), scatter_join(mode, a[1], b[1]), b[1])};
    })[1];
  }
  const Value rows = broadcast_to(iota(x.graph(), DType::i32, x.dim(1)), without_last(x.shape()));
  const Value last = last_at_most(targets, rows);
  const Value is_hit = equal(gather_elements(targets, last, 1), rows);
  return {select(unsqueeze(is_hit, 2), scatter_join(mode, x, picked_rows(joined, last)), x)};
}

Values scatter_add_gradient(const Node& node, const Value& dy) { return {dy, {}, picked_rows(dy, node.input(1))}; }

constexpr ir::OpDef scatter_op{ir::Op::other, "scatter", check_by<scatter_type>, decompose_scatter};
constexpr ir::OpDef scatter_add_op{ir::Op::other,     "scatter",       check_by<scatter_type>,
                                   decompose_scatter, ir::Half::never, scatter_add_gradient};

/// x [B, R, C], indices [B, U] and updates [B, U, C], of any dtypes.
Value scattered_rows(const Value& x, const Value& indices, const Value& updates, ScatterMode mode) {
  const std::int64_t rows = x.dim(1);
  const Value within = cast(clamp(select(less(indices, 0), indices + rows, indices), 0, rows - 1), DType::i32);
  const Attributes attributes = Attributes().set_integer("mode", static_cast<int>(mode));
  const ir::OpDef& op = mode == ScatterMode::add ? scatter_add_op : scatter_op;
  return cast(emit(op, {as_wide(x), within, as_wide(updates)}, attributes, scatter_type), x.dtype());
}

int checked_scatter_axis(const char* op, const Value& x, const Value& indices, const Value& updates, int axis) {
  axis = checked_axis(op, x, axis);
  check_present(op, "indices", indices);
  check_present(op, "updates", updates);
  check_same_dtype(op, x, updates);
  PUMICE_CHECK(is_index(indices.dtype()), "{}: indices must be i32 or i64, but are {}", op, describe(indices));
  PUMICE_CHECK(x.dim(axis) > 0 || updates.type().elements() == 0, "{}: axis {} of {} is empty", op, axis, describe(x));
  check_option(op, "the length of the axis", x.dim(axis), 0);
  return axis;
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value scatter(const Value& x, const Value& indices, const Value& updates, int axis, ScatterMode mode) {
  axis = ops::checked_scatter_axis("scatter", x, indices, updates, axis);
  Shape gathered = x.shape();
  gathered.insert(gathered.erase(gathered.begin() + axis), indices.shape().begin(), indices.shape().end());
  ops::check_type("scatter", "updates", updates, {x.dtype(), gathered});
  if (updates.type().elements() == 0) return x;

  const std::int64_t count = indices.type().elements();
  const Value rows = ops::with_axis_moved(x, axis, 0);
  const Value new_rows = ops::with_axis_moved(reshape(updates, ops::with_size(x.shape(), axis, count)), axis, 0);
  const Value result = ops::scattered_rows(reshape(rows, {1, x.dim(axis), -1}), reshape(indices, {1, count}),
                                           reshape(new_rows, {1, count, -1}), mode);
  return ops::with_axis_moved(reshape(result, rows.shape()), 0, axis);
}

Value scatter_elements(const Value& x, const Value& indices, const Value& updates, int axis, ScatterMode mode) {
  axis = ops::checked_scatter_axis("scatter_elements", x, indices, updates, axis);
  ops::check_type("scatter_elements", "updates", updates, {x.dtype(), indices.shape()});
  for (int other = 0; other < x.rank(); ++other) {
    PUMICE_CHECK(indices.rank() == x.rank() && (other == axis || indices.dim(other) <= x.dim(other)),
                 "scatter_elements: indices {} do not fit {} off axis {}", ops::describe(indices), ops::describe(x),
                 axis);
  }
  if (updates.type().elements() == 0) return x;

  for (int other = 0; other < x.rank(); ++other) {
    if (other == axis || indices.dim(other) == x.dim(other)) continue;
    const std::vector<Value> parts = split(x, {indices.dim(other), x.dim(other) - indices.dim(other)}, other);
    return concat({scatter_elements(parts[0], indices, updates, axis, mode), parts[1]}, other);
  }
  const Value lines = ops::scattered_rows(unsqueeze(ops::lines_along(x, axis), 2), ops::lines_along(indices, axis),
                                          unsqueeze(ops::lines_along(updates, axis), 2), mode);
  return ops::from_lines(squeeze(lines, 2), x.shape(), axis);
}

}  // namespace pumice
