#include <cmath>

#include "core/arithmetic.h"
#include "ops/token_policy.h"

namespace pumice::ops {
namespace {

/// [R, V] from [R, any], where -1 marks nothing. A token is two digits, so the product of their one-hot codes marks it
/// without an [R, any, V] tensor.
Value marked_tokens(const PolicyRows& rows, const Value& tokens) {
  const std::int64_t vocabulary = rows.logits.dim(1);
  const auto base = static_cast<std::int64_t>(std::ceil(std::sqrt(static_cast<double>(vocabulary))));
  const Value high = unsqueeze(select(less(tokens, 0), -1, tokens / base), 1);
  const Value high_code = as_f32(equal(high, unsqueeze(rows.counting(ceil_div(vocabulary, base)), 1)));
  const Value low_code = as_f32(equal(unsqueeze(remainder(tokens, base), 2), rows.counting(base)));
  return greater(crop(reshape(matmul(high_code, low_code), {tokens.dim(0), -1}), 1, 0, vocabulary), 0);
}

/// [R, any]: text[r, p - back], or the start token before that.
Value recent_tokens(const PolicyRows& rows, const Value& text, const Value& back) {
  return gather_elements(text, maximum(rows.position - back, 0), 1);
}

/// [R, T]: each token of the text that follows an earlier copy of its last n - 1 tokens, or -1.
Value ngram_bans(const PolicyRows& rows, const Value& text) {
  const Value at = rows.counting(text.dim(1)), context = rows.rule(rule_ngram) - 1;
  const Value earlier = gather(text, maximum(unsqueeze(at - 1, 1) - at, 0), 1);  // [R, at, back]
  const Value differs =
      logical_and(not_equal(earlier, unsqueeze(recent_tokens(rows, text, at), 1)), unsqueeze(less(at, context), 1));
  const Value in_range = logical_and(greater_equal(at, context), less_equal(at, rows.position));
  return select(logical_and(logical_and(in_range, greater_equal(context, 0)), logical_not(max(differs, -1))), text, -1);
}

/// [R, N]: the last token of each bad word whose others end the text, or -1.
Value bad_word_bans(const PolicyRows& rows, const Value& text) {
  const Value& words = rows.policy.bad_words;
  const Value back = rows.counting(words.dim(2)) - 1;
  const Value recent = select(less(back, rows.position), recent_tokens(rows, text, back), -1);
  const Value needed = logical_and(greater_equal(words, 0), greater_equal(back, 0));
  const Value differs = max(logical_and(needed, not_equal(words, unsqueeze(recent, 1))), -1);
  const Value counts = less(rows.counting(words.dim(1)), rows.rule(rule_bad_words));
  return select(logical_and(counts, logical_not(differs)), squeeze(crop(words, 2, 0, 1), 2), -1);
}

/// [R, V]
Value banned_tokens(const PolicyRows& rows, const Value& text) {
  const Value early_end = select(less(rows.position, rows.rule(rule_min_steps)), rows.rule(rule_end), -1);
  const Value listed = marked_tokens(rows, concat({ngram_bans(rows, text), bad_word_bans(rows, text), early_end}, 1));
  const Value flags = cast(rows.policy.suppressed, DType::i32) * rows.rule(rule_suppresses);
  const Value at_begin = equal(rows.position, rows.rule(rule_begin));
  return logical_or(listed, greater(select(at_begin, flags, remainder(flags, int{suppress_at_begin})), 0));
}

}  // namespace

TokenValues token_values(const PolicyRows& rows) {
  const Value& x = rows.logits;
  const std::int64_t capacity = rows.tokens.dim(1);
  const Value text = crop(concat({rows.rule(rule_start), rows.tokens}, 1), 1, 0, capacity);
  const Value top = max(x, -1, true), log_total = log(sum(exp(x - top), -1, true));
  const Value logprob = x - top - log_total;

  const Value penalty = rows.real_rule(rule_penalty);
  const Value seen = marked_tokens(rows, select(less_equal(rows.counting(capacity), rows.position), text, -1));
  const Value penalised = select(greater(rows.rule(rule_beams), 1), logprob * penalty,
                                 select(less(x, 0), x * penalty, x / penalty) - top - log_total);
  Value value = select(banned_tokens(rows, text), impossible, select(seen, penalised, logprob));
  if (rows.policy.key) value = select(greater(rows.real_rule(rule_temperature), 0), sampled_values(rows, value), value);

  const Value token = rows.counting(x.dim(1));
  value = select(less(abs(top + log_total), -impossible), value, select(equal(token, 0), -impossible, impossible));

  const Value forced = gather_elements(rows.policy.forced, rows.position, 1), is_free = less(forced, 0);
  return {select(is_free, value, select(equal(token, forced), 0, impossible)), select(is_free, logprob, 0)};
}

}  // namespace pumice::ops
