#include <cmath>

#include "ops/attention_backward.h"
#include "ops/decoding.h"
#include "ops/rules.h"

namespace pumice::ops {
namespace {

TensorType attention_type(const Values& inputs, const Attributes& /*attributes*/) {
  check_operand_count("attention", inputs, 3, 4);
  const Value &q = inputs[0], &k = inputs[1], &v = inputs[2];
  check_float("attention", "q", q);
  check_rank("attention", "q", q, 4, "[B, H, Lq, D]");
  check_rank("attention", "k", k, 4, "[B, H, Lk, D]");
  check_rank("attention", "v", v, 4, "[B, H, Lk, Dv]");
  PUMICE_CHECK(q.dim(3) > 0, "attention: the heads of q {} have no width", describe(q));
  check_type("attention", "k", k, {q.dtype(), with_size(q.shape(), 2, k.dim(2))});
  check_type("attention", "v", v, {q.dtype(), with_size(k.shape(), 3, v.dim(3))});
  if (inputs.size() == 4) check_type("attention", "key_lengths", inputs[3], {DType::i32, {q.dim(0)}});
  return {q.dtype(), with_size(q.shape(), 3, v.dim(3))};
}

Values without_mask(Values inputs) {
  inputs.erase(inputs.begin() + 3);
  return inputs;
}

TensorType masked_attention_type(const Values& inputs, const Attributes& attributes) {
  check_operand_count("attention", inputs, 4, 5);
  TensorType result = attention_type(without_mask(inputs), attributes);
  check_float("attention", "the mask", inputs[3]);
  check_type("attention", "the mask", inputs[3], {inputs[3].dtype(), with_size(result.shape, 3, inputs[1].dim(2))});
  return result;
}

/// In f32. `mask` may be empty.
Value attended(const Values& inputs, const Value& mask, const Attributes& attributes) {
  const Value q = as_f32(inputs[0]), k = as_f32(inputs[1]);
  Value v = as_f32(inputs[2]);
  Value scores = matmul(q, transpose(k, 2, 3)) * attributes.real("scale");
  if (mask) scores = scores + as_f32(mask);
  const Value key = iota(q.graph(), DType::i32, k.dim(2));
  const double masked = lowest_of(DType::f32);
  if (attributes.integer("causal") != 0) {
    scores = select(greater(key, unsqueeze(iota(q.graph(), DType::i32, q.dim(2)), 1)), masked, scores);
  }
  if (inputs.size() == 4) {
    const Value visible = less(key, along_axis(maximum(inputs[3], 1), 0, 4));
    scores = select(visible, scores, masked);
    v = select(transpose(visible, 2, 3), v, 0);
  }
  const Value mixed = matmul(softmax(scores), v);
  return mask ? select(equal(max(scores, -1, true), masked), 0, mixed) : mixed;
}

Values decompose_attention(const Values& inputs, const Attributes& attributes, const Types& results) {
  return {cast(attended(inputs, {}, attributes), results[0].dtype)};
}

Values decompose_masked_attention(const Values& inputs, const Attributes& attributes, const Types& results) {
  return {cast(attended(without_mask(inputs), inputs[3], attributes), results[0].dtype)};
}

// A name of its own, since a backend that knows only "attention" would ignore the mask.
constexpr ir::OpDef masked_attention_op{.op = ir::Op::attention,
                                        .name = "masked_attention",
                                        .check = check_by<masked_attention_type>,
                                        .decompose = decompose_masked_attention,
                                        .half = ir::Half::always,
                                        .half_operands = 3};
constexpr ir::OpDef attention_op{ir::Op::attention,   "attention",      check_by<attention_type>,
                                 decompose_attention, ir::Half::always, attention_gradient};

Types cached_attention_types(const Values& inputs) {
  constexpr const char* op = "cached_attention";
  check_operand_count(op, inputs, 7, 7);
  const Value &q = inputs[0], &keys = inputs[3];
  check_float(op, "q", q);
  check_rank(op, "q", q, 3, "[R, H, D]");
  check_rank(op, "keys", keys, 4, "[R, H, T, D]");
  const TensorType cache{q.dtype(), {q.dim(0), q.dim(1), keys.dim(2), q.dim(2)}};
  PUMICE_CHECK(cache.elements() > 0, "{}: the caches, {}, are empty", op, to_string(cache));
  check_type(op, "k", inputs[1], q.type());
  check_type(op, "v", inputs[2], q.type());
  check_type(op, "keys", keys, cache);
  check_type(op, "values", inputs[4], cache);
  check_type(op, "position", inputs[5], {DType::i32, {q.dim(0)}});
  check_type(op, "ancestors", inputs[6], {DType::i32, {q.dim(0), keys.dim(2)}});
  return {q.type(), cache, cache};
}

void check_cached_attention(const Values& inputs, const Attributes& /*attributes*/, const Types& results) {
  check_results("cached_attention", results, cached_attention_types(inputs));
}

Values decompose_cached_attention(const Values& inputs, const Attributes& attributes, const Types& results) {
  const Graph graph = inputs[0].graph();
  const Shape& cache = results[1].shape;
  const std::int64_t rows = cache[0], capacity = cache[2];
  const Value position = clamp(inputs[5], 0, static_cast<double>(capacity - 1));
  const Value slot = along_axis(iota(graph, DType::i32, capacity), 2, 4);
  const Value is_new = equal(slot, along_axis(position, 0, 4));
  const Value keys = select(is_new, unsqueeze(inputs[1], 2), inputs[3]);
  const Value values = select(is_new, unsqueeze(inputs[2], 2), inputs[4]);

  const Value ancestors = reshape(maximum(inputs[6], 0), {rows, 1, capacity, 1});
  const Value source = broadcast_to(select(is_new, along_axis(iota(graph, DType::i32, rows), 0, 4), ancestors), cache);
  const Value past_keys = gather_elements(keys, source, 0), past_values = gather_elements(values, source, 0);
  const AttentionOptions options{.scale = attributes.real("scale"), .key_lengths = position + 1};
  return {squeeze(attention(unsqueeze(inputs[0], 2), past_keys, past_values, options), 2), keys, values};
}

constexpr ir::OpDef cached_attention_op{ir::Op::cached_attention, "cached_attention", check_cached_attention,
                                        decompose_cached_attention};

}  // namespace

CachedAttention cached_attention(const Value& q, const Value& k, const Value& v, const Value& keys, const Value& values,
                                 const Value& position, const Value& ancestors, double scale) {
  const Values inputs{q, k, v, keys, values, position, ancestors};
  const Values results =
      ir::append(cached_attention_op, inputs, Attributes().set_real("scale", scale), cached_attention_types(inputs));
  return {results[0], results[1], results[2]};
}

}  // namespace pumice::ops

namespace pumice {

Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options) {
  const ops::Values inputs = ops::with_optional({q, k, v}, options.key_lengths);
  const TensorType result = ops::attention_type(inputs, {});
  if (k.dim(2) == 0) return full(q.graph(), result.dtype, result.shape, 0);
  Attributes attributes;
  attributes.set_real("scale", options.scale.value_or(1 / std::sqrt(static_cast<double>(q.dim(3)))));
  attributes.set_integer("causal", options.causal);
  if (!options.mask) return ops::emit(ops::attention_op, inputs, attributes, result);

  const Shape scores = ops::with_size(result.shape, 3, k.dim(2));
  PUMICE_CHECK(ops::broadcast_shape("attention", options.mask.shape(), scores) == scores,
               "attention: the mask {} does not broadcast to the scores, {}", ops::describe(options.mask),
               to_string(scores));
  const Value addend = options.mask.dtype() == DType::boolean ? select(options.mask, 0, -INFINITY) : options.mask;
  return ops::emit(ops::masked_attention_op,
                   ops::with_optional({q, k, v, broadcast_to(addend, scores)}, options.key_lengths), attributes,
                   ops::masked_attention_type);
}

}  // namespace pumice
