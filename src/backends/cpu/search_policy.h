#pragma once

// The policy of ops::select_tokens for one row: items 1 and 2 of its contract.

#include <span>

#include "backends/cpu/simd/simd.h"
#include "ops/decoding.h"

namespace pumice::cpu {

/// One slot's part of `ops::SearchPolicy`.
struct SlotPolicy {
  const float* rules;
  const std::uint8_t* suppressed;
  const std::int32_t* bad_words;
  Index bad_word_count, bad_word_length;
  const std::int32_t* key;  ///< Null if no slot samples.

  std::int32_t rule(ops::SearchRule index) const { return static_cast<std::int32_t>(rules[index]); }
  bool samples() const { return key != nullptr && rules[ops::rule_temperature] > 0; }
};

/// Copies `logits` to `adjusted`, with the penalty and the bans. `text` begins with the start token.
void adjust_logits(const SlotPolicy& policy, std::span<const std::int32_t> text, std::span<const float> logits,
                   float log_sum_exp, float* adjusted);

struct DrawnToken {
  float value;  ///< -inf if every token is banned.
  std::int32_t token;
};

/// Overwrites `adjusted`. `spare` has room for as many floats.
DrawnToken draw_token(const Simd& simd, const SlotPolicy& policy, Index position, std::span<float> adjusted,
                      float* spare);

}  // namespace pumice::cpu
