#include <pumice/nn.h>

#include <cmath>

#include "core/check.h"
#include "ops/decoding.h"
#include "ops/rules.h"

namespace pumice::nn {
namespace {

std::int64_t head_width_of(const char* op, const Value& x, std::int64_t heads) {
  PUMICE_CHECK(heads > 0 && x.dim(-1) % heads == 0, "{}: a width of {} cannot be divided among {} heads", op, x.dim(-1),
               heads);
  return x.dim(-1) / heads;
}

/// [B, heads, L, D] to the leading axes of `q`, and then heads D.
Value merged_heads(const Value& x, const Value& q) {
  Shape shape = q.shape();
  shape.back() = x.dim(1) * x.dim(3);
  return reshape(transpose(x, 1, 2), shape);
}

}  // namespace

Value split_heads(const Value& x, std::int64_t heads) {
  ops::check_rank("split_heads", "x", x, 3, "[B, L, width]");
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, head_width_of("split_heads", x, heads)}), 1, 2);
}

Value attention(const Value& q, const Value& k, const Value& v, std::int64_t heads, const AttentionOptions& options) {
  const Value queries = split_heads(q, heads), keys = split_heads(k, heads), values = split_heads(v, heads);
  return merged_heads(pumice::attention(queries, keys, values, options), q);
}

Value cross_attention(const Value& q, const Value& keys, const Value& values, const AttentionOptions& options) {
  constexpr const char* op = "cross_attention";
  ops::check_rank(op, "q", q, q && q.rank() == 2 ? 2 : 3, "[rows, width] or [rows, L, width]");
  ops::check_rank(op, "keys", keys, 4, "[B, heads, S, D]");
  const std::int64_t batch = keys.dim(0), heads = keys.dim(1);
  PUMICE_CHECK(batch > 0 && q.dim(0) % batch == 0, "{}: {} rows cannot be divided among {} entries of the keys", op,
               q.dim(0), batch);
  PUMICE_CHECK(!options.causal, "{}: it cannot be causal", op);
  const std::int64_t length = q.dim(0) / batch * (q.rank() == 3 ? q.dim(1) : 1);
  const Value queries = transpose(reshape(q, {batch, length, heads, head_width_of(op, q, heads)}), 1, 2);
  return merged_heads(pumice::attention(queries, keys, values, options), q);
}

Value cached_attention(const Scope& layer, const Value& q, const Value& k, const Value& v, std::int64_t heads,
                       const CacheIndex& index, std::optional<double> scale) {
  constexpr const char* op = "cached_attention";
  ops::check_rank(op, "q", q, 2, "[rows, width]");
  ops::check_type(op, "k", k, q.type());
  ops::check_type(op, "v", v, q.type());
  ops::check_rank(op, "ancestors", index.ancestors, 2, "[rows, capacity]");
  const std::int64_t rows = q.dim(0), width = head_width_of(op, q, heads);
  const Shape row_shape = {rows, heads, width}, cache_shape = {rows, heads, index.ancestors.dim(1), width};

  Graph graph = layer.graph();
  const Value keys = graph.state((layer / "keys").path(), q.dtype(), cache_shape);
  const Value values = graph.state((layer / "values").path(), q.dtype(), cache_shape);
  const Value query = reshape(q, row_shape), key = reshape(k, row_shape), value = reshape(v, row_shape);
  const ops::CachedAttention result =
      ops::cached_attention(query, key, value, keys, values, index.position, index.ancestors,
                            scale.value_or(1 / std::sqrt(static_cast<double>(width))));
  graph.update(keys, result.keys);
  graph.update(values, result.values);
  return reshape(result.out, q.shape());
}

}  // namespace pumice::nn
