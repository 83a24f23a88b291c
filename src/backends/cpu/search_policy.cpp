#include "backends/cpu/search_policy.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "core/philox.h"

namespace pumice::cpu {
namespace {

constexpr float banned_logit = -std::numeric_limits<float>::infinity();

/// Calls `ban` with each token that may not follow `text`.
void for_each_ban(const SlotPolicy& policy, std::span<const std::int32_t> text, Index vocabulary, const auto& ban) {
  const Index p = std::ssize(text) - 1;
  if (p < policy.rule(ops::rule_min_steps)) ban(policy.rule(ops::rule_end));

  const Index context = policy.rule(ops::rule_ngram) - 1;
  for (Index at = context; context >= 0 && at <= p; ++at) {
    if (std::ranges::equal(text.subspan(at - context, context), text.last(context))) ban(text[at]);
  }

  for (Index i = 0; i < std::min<Index>(policy.rule(ops::rule_bad_words), policy.bad_word_count); ++i) {
    const std::int32_t* const word = policy.bad_words + i * policy.bad_word_length;
    const std::int32_t* const end = std::find(word + 1, word + policy.bad_word_length, -1);
    if (end - word <= p + 1 && std::equal(word + 1, end, text.rbegin())) ban(word[0]);
  }

  if (policy.rule(ops::rule_suppresses) == 0) return;
  const int flags = ops::suppress_always | (p == policy.rule(ops::rule_begin) ? ops::suppress_at_begin : 0);
  for (Index token = 0; token < vocabulary; ++token) {
    if ((policy.suppressed[token] & flags) != 0) ban(token);
  }
}

/// The lowest y that top-k and top-p keep.
float sampling_cutoff(const Simd& simd, const SlotPolicy& policy, std::span<const float> y, float* kept) {
  const Index top_k = policy.rule(ops::rule_top_k);
  const float top_p = policy.rules[ops::rule_top_p];
  float cutoff = ops::sampling_floor;
  const auto is_kept = [&](float value) { return value >= cutoff; };
  if (top_k <= 0 && top_p >= 1) return cutoff;

  float* end = std::copy_if(y.begin(), y.end(), kept, is_kept);
  if (top_k > 0 && top_k < end - kept) {
    std::nth_element(kept, kept + top_k - 1, end, std::greater());
    cutoff = kept[top_k - 1];
    end = std::partition(kept, end, is_kept);
  }
  if (top_p >= 1) return cutoff;

  // The tokens with less than an even share of the mass to drop add up to less than it, so they need no sorting.
  const double total = simd.exp_sum(kept, 0, nullptr, end - kept);
  cutoff = static_cast<float>(std::min(0.0, std::log((1 - top_p) * total / static_cast<double>(end - kept))));
  end = std::partition(kept, end, is_kept);
  std::sort(kept, end, std::greater());
  double mass = 0;
  return *std::find_if(kept, end - 1, [&](float value) { return (mass += std::exp(value)) >= top_p * total; });
}

float gumbel_of(std::uint32_t bits) {
  return -std::log(-std::log1p(-std::min((static_cast<float>(bits) + 0.5F) * 0x1p-32F, 1 - 0x1p-24F)));
}

}  // namespace

void adjust_logits(const SlotPolicy& policy, std::span<const std::int32_t> text, std::span<const float> logits,
                   float log_sum_exp, float* adjusted) {
  std::ranges::copy(logits, adjusted);
  const auto exists = [&](Index token) { return token >= 0 && token < std::ssize(logits); };
  if (const float penalty = policy.rules[ops::rule_penalty]; penalty != 1) {
    const bool has_beams = policy.rule(ops::rule_beams) > 1;
    for (const std::int32_t token : text) {
      if (!exists(token)) continue;
      const float x = logits[token];
      adjusted[token] = has_beams ? log_sum_exp + (x - log_sum_exp) * penalty : x < 0 ? x * penalty : x / penalty;
    }
  }
  for_each_ban(policy, text, std::ssize(logits), [&](Index token) {
    if (exists(token)) adjusted[token] = banned_logit;
  });
}

DrawnToken draw_token(const Simd& simd, const SlotPolicy& policy, Index position, std::span<float> adjusted,
                      float* spare) {
  DrawnToken best = {banned_logit, 0};
  const float top = simd.fold(ir::Op::maximum, adjusted.data(), std::ssize(adjusted));
  if (!std::isfinite(top)) return {top, 0};
  for (float& y : adjusted) y = (y - top) / policy.rules[ops::rule_temperature];
  const float cutoff = sampling_cutoff(simd, policy, adjusted, spare);

  const std::array key = {static_cast<std::uint32_t>(policy.key[0]), static_cast<std::uint32_t>(policy.key[1])};
  std::array<std::uint32_t, 4> words = {};
  for (std::uint32_t token = 0, drawn = UINT32_MAX; token < adjusted.size(); ++token) {
    if (adjusted[token] < cutoff) continue;
    if (token / 4 != drawn) {
      drawn = token / 4;
      words = philox({drawn, static_cast<std::uint32_t>(position), 0, 0}, key);
    }
    const float value = adjusted[token] + gumbel_of(words[token % 4]);
    if (value > best.value) best = {value, static_cast<std::int32_t>(token)};
  }
  return best;
}

}  // namespace pumice::cpu
