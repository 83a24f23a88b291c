#include "io/onnx/idioms.h"

#include <pumice/ops.h>

#include <cmath>
#include <numbers>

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

Pattern any_value(Slot slot) { return {.slot = slot}; }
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

}  // namespace

std::optional<float> Idioms::number_in(const Value& value) {
  if (value.type().elements() != 1) return std::nullopt;
  const std::optional<Tensor> tensor = folder_.try_fold(value);
  return tensor ? std::optional(tensor->to_vector<float>()[0]) : std::nullopt;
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

Value Idioms::as_activation(const Value& result) {
  static const std::vector<Pattern> gelus = gelu_patterns();
  static const Pattern gated = times(any_value(input_slot), {"Sigmoid", {any_value(input_slot)}});
  for (const Pattern& pattern : gelus) {
    if (Captures found; matches(pattern, result, found)) return gelu(found[input_slot]);
  }
  Captures found;
  return matches(gated, result, found) ? silu(found[input_slot]) : Value();
}

Value Idioms::as_layer_norm(const Value& result) {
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
  return layer_norm(x, found[gain_slot], found[bias_slot], {.epsilon = *epsilon});
}

Value Idioms::recognize(const std::string& op, Operands operands, const Value& result) {
  if (!is_float(result.dtype())) return result;
  origins_.emplace(result.id(), Origin{op, std::move(operands)});
  const Value whole = op == "Mul" ? as_activation(result) : op == "Add" ? as_layer_norm(result) : Value();
  return whole && whole.type() == result.type() ? whole : result;
}

}  // namespace pumice::onnx
