#include <algorithm>

#include "io/onnx/ops/common.h"

namespace pumice::onnx {
namespace {

// No primitive scatters, so each row of the result gathers the updates that are aimed at it.

/// For each of `rows` rows, the last update aimed at it, or -1.
Value last_writers(Call& call, const Value& targets, std::int64_t rows) {
  std::vector<std::int32_t> writers(table_size({rows}), -1);
  std::int32_t update = 0;
  for (const std::int32_t row : call.fold(targets).to_vector<std::int32_t>()) {
    PUMICE_CHECK(row >= 0 && row < rows, "an index is out of range");
    writers[row] = update++;
  }
  return call.constant(Tensor({rows}, writers));
}

/// [rows, updates]: whether that update is aimed at that row.
Value aimed_at(const Value& targets, std::int64_t rows) {
  return equal(positions_in(targets.graph(), {rows, 1}), targets);
}

Value reduce_into_rows(const Value& x, const Value& targets, const Value& updates, std::string_view reduction) {
  const Value aimed = unsqueeze(aimed_at(targets, x.dim(0)), 1);
  const Value columns = transpose(updates, 0, 1);
  if (reduction == "add") return x + sum(select(aimed, columns, 0), -1);
  if (reduction == "mul") return x * product(select(aimed, columns, 1), -1);
  const Value candidates = select(aimed, columns, unsqueeze(x, -1));
  return reduction == "max" ? maximum(x, max(candidates, -1)) : minimum(x, min(candidates, -1));
}

/// x [R, C] with each row of `updates` [U, C] written to, or combined with, the row that `targets` [U] names.
Value scatter_rows(Call& call, const Value& x, const Value& targets, const Value& updates) {
  const std::string_view reduction = call.choice("reduction", {"none", "add", "mul", "max", "min"});
  if (targets.dim(0) == 0) return x;
  if (reduction != "none") return reduce_into_rows(x, targets, updates, reduction);
  const Value writers =
      call.known_if_constant(1)
          ? last_writers(call, targets, x.dim(0))
          : max(select(aimed_at(targets, x.dim(0)), positions_in(call.graph(), targets.shape()), -1), -1);
  return select(unsqueeze(less(writers, 0), 1), x, gather(updates, writers));
}

Values convert_scatter_nd(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  const Value updates = call.input(2);
  require_rank(indices, 1, "the indices");
  const auto depth = static_cast<int>(std::min<std::int64_t>(indices.dim(-1), x.rank()));
  const int tuple_axis = indices.rank() - 1;
  PUMICE_CHECK(depth == indices.dim(-1) &&
                   updates.shape() == joined(sizes_between(indices, 0, tuple_axis), sizes_between(x, depth, x.rank())),
               "indices {} and updates {} do not fit {}", to_string(indices.shape()), to_string(updates.shape()),
               to_string(x.shape()));
  const Value targets = flat_indices(indices, sizes_between(x, 0, depth));
  const Value rows = scatter_rows(call, flattened(x, depth), reshape(targets, {targets.type().elements()}),
                                  flattened(updates, tuple_axis));
  return {reshape(rows, x.shape())};
}

Values convert_scatter_elements(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  const Value updates = call.input(2);
  PUMICE_CHECK(indices.shape() == updates.shape(), "indices {} and updates {} differ in shape",
               to_string(indices.shape()), to_string(updates.shape()));
  const Value targets = gather_elements(positions_in(call.graph(), x.shape()), indices, call.axis(0, x.rank()));
  const Value rows = scatter_rows(call, flattened(x, x.rank()), reshape(targets, {targets.type().elements()}),
                                  flattened(updates, updates.rank()));
  return {reshape(rows, x.shape())};
}

}  // namespace

Converters scatter_converters() {
  return {{"ScatterElements", convert_scatter_elements}, {"ScatterND", convert_scatter_nd}};
}

}  // namespace pumice::onnx
