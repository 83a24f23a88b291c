#include <pumice/array_ops.h>

#include <bit>

#include "ops/axes.h"

namespace pumice::ops {
namespace {

constexpr std::int64_t longest_sort = std::int64_t{1} << 29;

void check_argsort(const Values& inputs, const Attributes& attributes, const Types& results) {
  check_operand_count("argsort", inputs, 1, 1);
  check_wide("argsort", inputs[0], 2);
  attributes.integer("descending");
  PUMICE_ASSERT(results.size() == 1 && results[0].shape.size() == 2);
  check_results("argsort", results,
                {{DType::i32, {inputs[0].dim(0), std::min(results[0].shape[1], inputs[0].dim(1))}}});
}

/// [rows, a power of two], to be ordered by key and then by rank. No key is NaN, and no two ranks in a row are equal.
struct RankedKeys {
  Value keys, ranks;
};

/// A rank is the entry's position, plus or minus `padded` where that puts NaN, and then the padding, beyond infinity.
RankedKeys ranked_keys(const Value& x, bool descending, std::int64_t padded) {
  const Graph graph = x.graph();
  const std::int64_t rows = x.dim(0), length = x.dim(1);
  const Value positions = broadcast_to(iota(graph, DType::i32, padded), {rows, padded});
  Value keys = x, ranks = crop(positions, 1, 0, length);
  if (descending) keys = is_float(x.dtype()) ? -x : -1 - x;
  if (is_float(x.dtype())) {
    keys = select(equal(x, x), keys, descending ? lowest_of(x.dtype()) : highest_of(x.dtype()));
    ranks = select(equal(x, x), ranks, ranks + (descending ? -padded : padded));
  }
  const Shape rest{rows, padded - length};
  const Value filler = x.dtype() == DType::i64 ? full(graph, x.dtype(), rest, INT64_MAX)
                                               : full(graph, x.dtype(), rest, highest_of(x.dtype()));
  return {concat({keys, filler}, 1), concat({ranks, slice(positions, 1, length, padded) + padded}, 1)};
}

/// Orders each entry of a block's first half with one of its second half: the mirror image, or the one `half` further.
RankedKeys exchanged(const RankedKeys& entries, std::int64_t half, bool mirrored) {
  const Shape blocks{-1, 2, half};
  const auto partner = [&](const Value& x) { return reversed_along(mirrored ? reversed_along(x, 2) : x, 1); };
  const Value keys = reshape(entries.keys, blocks), ranks = reshape(entries.ranks, blocks);
  const Value other_keys = partner(keys), other_ranks = partner(ranks);
  const Value is_later = select(equal(keys, other_keys), less(other_ranks, ranks), less(other_keys, keys));
  const Value stays = equal(is_later, reshape(iota(keys.graph(), DType::boolean, 2), {2, 1}));
  return {select(stays, keys, other_keys), select(stays, ranks, other_ranks)};
}

/// A bitonic network, since no primitive writes to a place that the data decides.
Values decompose_argsort(const Values& inputs, const Attributes& attributes, const Types& results) {
  const Value& x = inputs[0];
  const ir::KeepF32 keep(x.graph());
  const auto padded = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(x.dim(1))));
  RankedKeys entries = ranked_keys(x, attributes.integer("descending") != 0, padded);
  for (std::int64_t run = 1; run < padded; run *= 2) {
    for (std::int64_t half = run; half > 0; half /= 2) entries = exchanged(entries, half, half == run);
  }
  return {remainder(crop(reshape(entries.ranks, {x.dim(0), padded}), 1, 0, results[0].shape[1]) + padded, padded)};
}

constexpr ir::OpDef argsort_op{ir::Op::other, "argsort", check_argsort, decompose_argsort};

Sorted first_sorted(const char* op, const Value& x, std::int64_t count, int axis, SortOrder order) {
  PUMICE_CHECK(x.dim(axis) <= longest_sort, "{}: axis {} of {} is longer than 2^29", op, axis, describe(x));
  const Value lines = lines_along(as_wide(x), axis);
  const Attributes attributes = Attributes().set_integer("descending", order == SortOrder::descending ? 1 : 0);
  const Value indices =
      from_lines(emit(argsort_op, {lines}, attributes, {DType::i32, {lines.dim(0), count}}), x.shape(), axis);
  return {gather_elements(x, indices, axis), indices};
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Sorted sort(const Value& x, int axis, SortOrder order) {
  axis = ops::checked_axis("sort", x, axis);
  return ops::first_sorted("sort", x, x.dim(axis), axis, order);
}

Sorted top_k(const Value& x, std::int64_t k, int axis, SortOrder order) {
  axis = ops::checked_axis("top_k", x, axis);
  PUMICE_CHECK(k >= 0 && k <= x.dim(axis), "top_k: axis {} of {} does not have {} entries", axis, ops::describe(x), k);
  return ops::first_sorted("top_k", x, k, axis, order);
}

}  // namespace pumice
