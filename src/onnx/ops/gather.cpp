#include <algorithm>

#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

/// A run clamps indices, so those that are known now are checked now. Many are a broadcast, too costly to expand.
Value checked_indices(Call& call, std::int64_t length) {
  constexpr std::int64_t most_checked = 1 << 16;
  if (call.input(1).type().elements() > most_checked) return call.input(1);
  if (const std::optional<Tensor> indices = call.known_if_constant(1)) {
    for (const std::int64_t index : indices->to_vector<std::int64_t>()) {
      PUMICE_CHECK(index >= -length && index < length, "index {} is out of range for an axis of {}", index, length);
    }
  }
  return call.input(1);
}

Values convert_gather(Call& call) {
  const Value x = call.input(0);
  const int axis = call.axis(0, x.rank());
  const Value indices = checked_indices(call, x.dim(axis));
  if (indices.rank() == 0 && is_index(indices.dtype()) && call.is_constant(1)) {
    // `x[i]`, which a view serves without a copy.
    const std::int64_t index = call.known_integers(1)[0];
    return {squeeze(crop(x, axis, index < 0 ? index + x.dim(axis) : index, 1), axis)};
  }
  return {gather(x, indices, axis)};
}

Values convert_gather_elements(Call& call) {
  const Value x = call.input(0);
  const int axis = call.axis(0, x.rank());
  return {gather_elements(x, checked_indices(call, x.dim(axis)), axis)};
}

Values convert_gather_nd(Call& call) {
  const Value x = call.input(0);
  const Value indices = call.input(1);
  require_rank(indices, 1, "the indices");
  const std::int64_t batch_dims = call.integer("batch_dims", 0);
  PUMICE_CHECK(batch_dims >= 0 && batch_dims < indices.rank() && batch_dims + indices.dim(-1) <= x.rank() &&
                   std::equal(x.shape().begin(), x.shape().begin() + batch_dims, indices.shape().begin()),
               "indices {} with {} batch axes do not fit {}", to_string(indices.shape()), batch_dims,
               to_string(x.shape()));
  const auto first = static_cast<int>(batch_dims);
  const auto end = static_cast<int>(batch_dims + indices.dim(-1));
  const std::int64_t rows = checked_count(count_between(x, 0, end), 0, "the number of indexed entries");
  Shape batch_shape = sizes_between(x, 0, first);
  batch_shape.resize(indices.rank() - 1, 1);
  const Value batch_starts =
      positions_in(call.graph(), batch_shape) * static_cast<double>(count_between(x, first, end));
  const Value table = reshape(x, joined({rows}, sizes_between(x, end, x.rank())));
  return {gather(table, flat_indices(indices, sizes_between(x, first, end)) + batch_starts)};
}

Values convert_reverse_sequence(Call& call) {
  const Value x = call.input(0);
  const std::vector<int> axes = from_front({call.integer("batch_axis", 1), call.integer("time_axis", 0)}, x.rank());
  const Value lengths = along_axis(cast(call.input(1), DType::i32), axes[0], x.rank());
  const Value step = along_axis(positions_in(call.graph(), {x.dim(axes[1])}), axes[1], x.rank());
  return {gather_elements(x, broadcast_to(select(less(step, lengths), lengths - 1 - step, step), x.shape()), axes[1])};
}

}  // namespace

Converters gather_converters() {
  return {{"Gather", convert_gather},
          {"GatherElements", convert_gather_elements},
          {"GatherND", convert_gather_nd},
          {"ReverseSequence", convert_reverse_sequence}};
}

}  // namespace pumice::onnx
