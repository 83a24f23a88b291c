#include "onnx/idioms.h"

#include <pumice/ops.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ir/ir.h"

namespace pumice::onnx {

/// An ONNX op over other patterns, a number, or any value. With a slot, the value must be the same wherever that is.
struct Idioms::Pattern {
  std::string_view op = {};
  std::vector<Pattern> operands = {};
  int slot = -1;
  std::optional<float> number = {};
};

namespace {

using Pattern = Idioms::Pattern;

enum Slot { input_slot, mean_slot, variance_slot, epsilon_slot, gain_slot, bias_slot };
enum AttentionSlot { query_slot, key_slot, value_slot, weights_slot, scores_slot, factor_slot, mask_slot };

Pattern any_value(int slot) { return {.slot = slot}; }
Pattern the_number(float number) { return {.number = number}; }
Pattern times(Pattern a, Pattern b) { return {"Mul", {std::move(a), std::move(b)}}; }

std::vector<Pattern> gelu_patterns() {
  const Pattern x = any_value(input_slot);
  const Pattern half = the_number(0.5);
  const Pattern gate{"Add", {{"Erf", {{"Div", {x, the_number(std::numbers::sqrt2_v<float>)}}}}, the_number(1)}};
  return {times(times(x, gate), half), times(times(x, half), gate), times(times(gate, half), x)};
}

Pattern layer_norm_pattern() {
  const Pattern x = any_value(input_slot);
  const Pattern deviation{"Sub", {x, {"ReduceMean", {x}, mean_slot}}};
  const Pattern variance{"ReduceMean", {{"Pow", {deviation, the_number(2)}}}, variance_slot};
  const Pattern normalized{"Div", {deviation, {"Sqrt", {{"Add", {variance, any_value(epsilon_slot)}}}}}};
  return {"Add", {times(normalized, any_value(gain_slot)), any_value(bias_slot)}};
}

struct AttentionPattern {
  Pattern pattern;
  bool divides;
};

/// The scores may be scaled and masked. PyTorch's export replaces the NaNs of a query that sees no key with zeros.
std::vector<AttentionPattern> attention_patterns() {
  std::vector<AttentionPattern> patterns;
  for (const std::string_view scaling : {"", "Mul", "Div"}) {
    Pattern scores{"MatMul", {any_value(query_slot), any_value(key_slot)}, scores_slot};
    if (!scaling.empty()) scores = {scaling, {scores, any_value(factor_slot)}};
    const Pattern masked{"Softmax", {{"Add", {scores, any_value(mask_slot)}}}, weights_slot};
    const Pattern guarded{"Where", {{"IsNaN", {masked}}, the_number(0), any_value(weights_slot)}};
    for (const Pattern& weights : {Pattern{"Softmax", {scores}, weights_slot}, masked, guarded}) {
      patterns.push_back({{"MatMul", {weights, any_value(value_slot)}}, scaling == "Div"});
    }
  }
  return patterns;
}

}  // namespace

std::optional<float> Idioms::number_in(const Value& value) {
  if (value.type().elements() != 1) return std::nullopt;
  const std::optional<Tensor> tensor = folder_.try_fold(value);
  return tensor ? std::optional(tensor->to_vector<float>()[0]) : std::nullopt;
}

bool Idioms::is_all_zeros(const Value& value) {
  if (value.type().elements() > 1 << 20) return false;
  const std::optional<Tensor> tensor = folder_.try_fold(value);
  return tensor && std::ranges::count(tensor->to_vector<float>(), 0.0F) == tensor->elements();
}

bool Idioms::matches(const Pattern& pattern, const Value& value, Captures& captures) {
  if (pattern.number) return number_in(value) == pattern.number;
  if (pattern.slot >= 0) {
    Value& captured = captures[pattern.slot];
    if (captured) return captured.is(value);
    captured = value;
  }
  if (pattern.op.empty()) return true;
  const auto origin = origins_.find(value.id());
  if (origin == origins_.end() || origin->second.op != pattern.op) return false;
  const Operands& operands = origin->second.operands;
  const std::size_t orders = pattern.op == "Add" || pattern.op == "Mul" ? 2 : 1;
  for (std::size_t swap = 0; swap < orders; ++swap) {
    Captures attempt = captures;
    std::size_t i = 0;
    while (i < pattern.operands.size() && matches(pattern.operands[i], operands[i ^ swap], attempt)) ++i;
    if (i < pattern.operands.size()) continue;
    captures = attempt;
    return true;
  }
  return false;
}

Value Idioms::as_activation(const Value& result, DType dtype) {
  static const std::vector<Pattern> gelus = gelu_patterns();
  static const Pattern gated = times(any_value(input_slot), {"Sigmoid", {any_value(input_slot)}});
  for (const Pattern& pattern : gelus) {
    if (Captures found; matches(pattern, result, found)) return gelu(cast(found[input_slot], dtype));
  }
  Captures found;
  return matches(gated, result, found) ? silu(cast(found[input_slot], dtype)) : Value();
}

Value Idioms::as_layer_norm(const Value& result, DType dtype) {
  static const Pattern pattern = layer_norm_pattern();
  Captures found;
  if (!matches(pattern, result, found) || found[input_slot].rank() == 0) return {};
  const Value& x = found[input_slot];
  Shape one_a_row = x.shape();
  one_a_row.back() = 1;
  const Shape one_a_column{x.dim(-1)};
  const std::optional<float> epsilon = number_in(found[epsilon_slot]);
  if (found[mean_slot].shape() != one_a_row || found[variance_slot].shape() != one_a_row ||
      found[gain_slot].shape() != one_a_column || found[bias_slot].shape() != one_a_column || !epsilon ||
      !std::isnormal(*epsilon) || *epsilon < 0) {
    return {};
  }
  return layer_norm(cast(x, dtype), cast(found[gain_slot], dtype), cast(found[bias_slot], dtype),
                    {.epsilon = *epsilon});
}

Value Idioms::as_attention(const Value& result, DType dtype) {
  static const std::vector<AttentionPattern> patterns = attention_patterns();
  for (const auto& [pattern, divides] : patterns) {
    Captures found;
    if (!matches(pattern, result, found)) continue;
    const Value &q = found[query_slot], &keys = found[key_slot], &v = found[value_slot], &weights = found[weights_slot];
    const auto is_like_q = [&](const Value& x) {
      return x.rank() == q.rank() && std::equal(q.shape().begin(), q.shape().end() - 2, x.shape().begin());
    };
    // A softmax along any other axis ends in a view.
    if (q.rank() < 2 || !is_like_q(keys) || !is_like_q(v) || ir::op_of(weights) != ir::Op::softmax ||
        weights.shape() != found[scores_slot].shape() || q.type().elements() == 0) {
      return {};
    }
    const std::optional<float> factor = found[factor_slot] ? number_in(found[factor_slot]) : 1;
    if (!factor || !std::isnormal(*factor) || *factor < 0) return {};
    const auto heads = [dtype](const Value& x) {
      return reshape(cast(x, dtype), {-1, x.rank() > 2 ? x.dim(-3) : 1, x.dim(-2), x.dim(-1)});
    };
    AttentionOptions options{.scale = divides ? 1.0 / *factor : *factor};
    if (const Value& mask = found[mask_slot]; mask && !is_all_zeros(mask)) {
      const Value whole = broadcast_to(mask, weights.shape());
      options.mask = reshape(whole, {-1, q.rank() > 2 ? q.dim(-3) : 1, whole.dim(-2), whole.dim(-1)});
    }
    return reshape(attention(heads(q), transpose(heads(keys), 2, 3), heads(v), options), result.shape());
  }
  return {};
}

Value Idioms::recognize(const std::string& op, Operands operands, const Typed& result) {
  const Value& value = result.value;
  const DType dtype = holder_of(result.type);
  if (!is_float(dtype) && op != "IsNaN") return value;
  origins_.emplace(value.id(), Origin{op, std::move(operands)});
  Value whole;
  if (op == "Mul") whole = as_activation(value, dtype);
  if (op == "Add") whole = as_layer_norm(value, dtype);
  if (op == "MatMul" && value.type().elements() > 0) whole = as_attention(value, dtype);
  return whole && whole.shape() == value.shape() ? whole : value;
}

}  // namespace pumice::onnx
