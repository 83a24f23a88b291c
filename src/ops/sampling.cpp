#include <cmath>

#include "core/arithmetic.h"
#include "ops/philox.h"
#include "ops/token_policy.h"

namespace pumice::ops {
namespace {

/// [R, 1]: the highest cutoff at or above which the weights add up to `target`, found bit by bit since no primitive
/// sorts. It is at least `sampling_floor`, and exact to 2^-33.
Value highest_cutoff(const Value& y, const Operand& weights, const Value& target) {
  Value cutoff = full(y.graph(), DType::f32, target.shape(), sampling_floor);
  for (int bit = 0; bit < 39; ++bit) {
    const Value higher = cutoff - std::ldexp(sampling_floor, -bit);
    const Value above = sum(select(greater_equal(y, higher), weights, 0), -1, true);
    cutoff = select(greater_equal(above, target), higher, cutoff);
  }
  return cutoff;
}

/// [R, V]
Value gumbel_noise(const PolicyRows& rows) {
  const Value& key = rows.policy.key;
  const std::int64_t vocabulary = rows.logits.dim(1);
  const Value zero = full(key.graph(), DType::i32, {}, 0);
  Values words;
  for (const Value& word : philox({rows.counting(ceil_div(vocabulary, 4)), rows.position, zero, zero},
                                  {crop(key, 1, 0, 1), crop(key, 1, 1, 1)})) {
    words.push_back(unsqueeze(as_f32(word), 2));
  }
  const Value bits = crop(reshape(concat(words, 2), {key.dim(0), -1}), 1, 0, vocabulary);
  const Value u = minimum((bits + 0.5) * 0x1p-32, 1 - 0x1p-24);
  // The smallest u win, and 1 - u would lose their digits.
  const Value series = u * (1 + u * (1.0 / 2 + u * (1.0 / 3 + u / 4)));
  return -log(select(less(u, 1.0 / 32), series, -log(1 - u)));
}

}  // namespace

Value sampled_values(const PolicyRows& rows, const Value& value) {
  const Value y = (value - max(value, -1, true)) / rows.real_rule(rule_temperature);
  const Value top_k = rows.real_rule(rule_top_k), top_p = rows.real_rule(rule_top_p);
  const Value by_count = highest_cutoff(y, 1, select(greater(top_k, 0), top_k, -impossible));
  const Value weights = select(greater_equal(y, by_count), exp(y), 0);
  const Value by_mass = highest_cutoff(y, weights, select(less(top_p, 1), top_p * sum(weights, -1, true), -impossible));
  return select(greater_equal(y, maximum(by_count, by_mass)), y + gumbel_noise(rows), impossible);
}

}  // namespace pumice::ops
