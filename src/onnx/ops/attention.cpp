#include <cmath>

#include "onnx/ops/window.h"

namespace pumice::onnx {
namespace {

/// [B, L, H D] or [B, H, L, D] as the latter.
Value split_heads(Call& call, const Value& x, const char* heads_name) {
  if (x.rank() == 4) {
    PUMICE_CHECK(call.integer(heads_name, 0) == 0 || call.integer(heads_name, 0) == x.dim(1), "{} does not fit {}",
                 heads_name, to_string(x.shape()));
    return x;
  }
  PUMICE_CHECK(x.rank() == 3, "expected 3 or 4 axes, but got {}", to_string(x.shape()));
  const std::int64_t heads = checked_count(call.require<std::int64_t>(heads_name), 1, heads_name);
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), 1, 2);
}

/// The inverse, where `original` had its heads merged.
Value merge_heads_like(const Value& original, const Value& x) {
  if (original.rank() == 4) return x;
  const Value tokens = transpose(x, 1, 2);
  return reshape(tokens, {tokens.dim(0), tokens.dim(1), count_between(tokens, 2, 4)});
}

Value with_past(Call& call, int index, int past_index) {
  const Value current = split_heads(call, float_input(call, index), "kv_num_heads");
  return call.has_input(past_index) ? concat({call.input(past_index), current}, 2) : current;
}

/// Groups of query heads share one key and value head.
Value for_each_query_head(const Value& x, const Value& q) {
  PUMICE_CHECK(x.dim(1) > 0 && q.dim(1) % x.dim(1) == 0, "{} query heads cannot share {} heads", q.dim(1), x.dim(1));
  return repeat_each(x, 1, q.dim(1) / x.dim(1));
}

/// `scores` broadcasts to `shape`, so a single 0 gives the mask alone.
Value masked_scores(Call& call, Value scores, const Shape& shape) {
  const std::int64_t keys = shape[3];
  if (Value mask = call.optional_input(3)) {
    require_rank(mask, 1, "the mask");
    mask = mask.dtype() == DType::boolean ? select(mask, 0, -infinity) : cast(mask, DType::f32);
    // From opset 24 a short mask hides the remaining keys; before, it broadcasts.
    if (mask.dim(-1) < keys && (call.opset() >= 24 || mask.dim(-1) > 1)) {
      mask = pad_axis(mask, mask.rank() - 1, 0, keys - mask.dim(-1), -infinity);
    }
    broadcast_to(mask, shape);  // Checks that it fits.
    scores = scores + cast(mask, scores.dtype());
  }
  const Value key = positions_in(call.graph(), {keys});
  if (call.flag("is_causal")) {
    const auto past = static_cast<double>(call.has_input(4) ? call.input(4).dim(2) : 0);
    scores = select(greater(key, positions_in(call.graph(), {shape[2], 1}) + past), -infinity, scores);
  }
  if (const Value lengths = call.optional_input(6)) {
    scores = select(less(key, reshape(cast(lengths, DType::i32), {shape[0], 1, 1, 1})), scores, -infinity);
  }
  return scores;
}

Values convert_attention(Call& call) {
  const Value query = float_input(call, 0);
  const Value q = split_heads(call, query, "q_num_heads");
  const Value present_key = with_past(call, 1, 4);
  const Value present_value = with_past(call, 2, 5);
  const Value k = for_each_query_head(present_key, q);
  const Value v = for_each_query_head(present_value, q);
  const double scale = call.real("scale", 1 / std::sqrt(static_cast<float>(q.dim(3))));
  const double softcap = call.real("softcap", 0);
  const bool causal = call.flag("is_causal");
  const std::int64_t stage = call.integer("qk_matmul_output_mode", 0);
  PUMICE_CHECK(stage >= 0 && stage <= 3, "qk_matmul_output_mode cannot be {}", stage);
  require_element_type(call.integer("softmax_precision", 1), "softmax_precision");  // Our softmax sums in f32.

  const Shape shape{q.dim(0), q.dim(1), q.dim(2), k.dim(2)};
  // Keys past nonpad_kv_seqlen may hold NaN, which a mask that is added would not hide.
  if (softcap == 0 && !call.has_input(6) && !call.wants_output(3)) {
    AttentionOptions options{.scale = scale, .causal = causal};
    if (call.has_input(3) || (causal && call.has_input(4))) {
      options = {.scale = scale, .mask = masked_scores(call, full(call.graph(), q.dtype(), {}, 0), shape)};
    }
    return {merge_heads_like(query, attention(q, k, v, options)), present_key, present_value};
  }
  const Value scores = matmul(q, transpose(k, 2, 3)) * scale;
  const Value masked = masked_scores(call, scores, shape);
  const Value capped =
      softcap > 0 ? select(equal(masked, -infinity), masked, tanh(masked / softcap) * softcap) : masked;
  // A query that sees no key, as left padding does, would give a NaN that the next layer spreads to every token.
  const Value sees_nothing = equal(max(capped, -1, true), -infinity);
  const Value weights = softmax(capped);
  const Value mixed = select(sees_nothing, 0, matmul(weights, v));
  return {merge_heads_like(query, mixed), present_key, present_value,
          Values{scores, masked, capped, select(sees_nothing, 0, weights)}[stage]};
}

Values convert_rotary_embedding(Call& call) {
  const Value input = float_input(call, 0);
  const Value x = split_heads(call, input, "num_heads");
  const std::int64_t declared = checked_count(call.integer("rotary_embedding_dim", 0), 0, "rotary_embedding_dim");
  const std::int64_t width = declared == 0 ? x.dim(3) : declared;
  const auto angles = [&](int index) {
    const Value table = call.has_input(3) ? gather(call.input(index), call.input(3)) : call.input(index);
    return unsqueeze(unsqueeze(broadcast_to(table, {x.dim(0), x.dim(2), width / 2}), 1), 3);
  };
  const Value cosine = angles(1);
  const Value sine = angles(2);
  // A rotated pair is two neighbours, or one entry from each half. Either way it goes on axis 3.
  const bool interleaved = call.flag("interleaved");
  const auto swap_if_interleaved = [&](const Value& pairs) { return interleaved ? transpose(pairs, 3, 4) : pairs; };
  const Values parts = split(x, {width, x.dim(3) - width}, 3);
  const Shape paired = joined(sizes_between(x, 0, 3), interleaved ? Shape{width / 2, 2} : Shape{2, width / 2});
  const Values pair = split(swap_if_interleaved(reshape(parts[0], paired)), {1, 1}, 3);
  const Value turned = concat({pair[0] * cosine - pair[1] * sine, pair[0] * sine + pair[1] * cosine}, 3);
  return {merge_heads_like(input, concat({reshape(swap_if_interleaved(turned), parts[0].shape()), parts[1]}, 3))};
}

}  // namespace

Converters attention_converters() {
  return {{"Attention", convert_attention}, {"RotaryEmbedding", convert_rotary_embedding}};
}

}  // namespace pumice::onnx
