#pragma once

// The ops that keep a token search on the device. They are not public API.
// R rows are B searches of `beams` adjacent rows each; T is the capacity in tokens.

#include <pumice/graph.h>

namespace pumice::ops {

struct CachedAttention {
  Value out;           ///< [R, H, D]
  Value keys, values;  ///< The caches with this step stored. Update the states with them, and nothing is copied.
};

/// One step of self-attention. With p = position[r], clamped to 0..T-1, row r stores k and v at [r, :, p] of the
/// caches, and attends to those and to [ancestors[r, t], :, t] for each t < p. Ancestors are clamped to 0..R-1.
/// Other slots may hold NaN. Rows that share ancestors have the same position.
/// q, k, v: [R, H, D]. keys, values: [R, H, T, D]. position: i32 [R]. ancestors: i32 [R, T]. Attribute: {scale}.
PUMICE_API CachedAttention cached_attention(const Value& q, const Value& k, const Value& v, const Value& keys,
                                            const Value& values, const Value& position, const Value& ancestors,
                                            double scale);

/// The entries of `search_step`'s i32 rules. A token of -1 turns its rule off.
enum SearchRule {
  rule_ngram,         ///< Bans a token that would repeat an n-gram of tokens[r, 0..p]. 0 for none.
  rule_run_limited,   ///< A token that is banned when it is each of the last three.
  rule_end,           ///< The end token. A candidate with it does not go on.
  rule_min_length,    ///< The end token is banned while p + 1 is below this.
  rule_forced_first,  ///< The token forced when p is 0.
  rule_forced_last,   ///< The token forced when p + 1 is `rule_max_new`. It wins over the first.
  rule_max_new,
  search_rule_count = 8,
};

/// The last axis of the search log.
enum LogField { log_score, log_logprob, log_parent, log_token, log_field_count };

struct SearchState {
  Value tokens;     ///< i32 [R, T]: entries 0..p are set, and entry 0 is the start token.
  Value ancestors;  ///< i32 [R, T]: for `cached_attention`.
  Value scores;     ///< f32 [R]: summed log-probabilities. With one beam they are read as 0.
  Value position;   ///< i32 [R]: p, equal within a search.
  Value last;       ///< i32 [R]: tokens[r, p].
  Value log;        ///< f32 [T, B, 2 beams, log_field_count]
};

/// One step of greedy or beam search over f32 logits [R, V], with V >= 2 beams.
///
/// 1. logprob = log_softmax(logits), then -inf where banned or NaN. A forced token has 0 and all others -inf.
/// 2. A search's candidates are its 2 beams best of scores[r] + logprob, ties going to the lower row, then token.
///    They are written in that order to log[p], the parent being the row within the search. Those that score -inf
///    may have any parent and token in range.
/// 3. The first `beams` candidates that are not the end token become the rows. Each takes its score and its parent's
///    tokens[0..p] and ancestors[0..p-1]; ancestors[p] is the parent's row among the R; tokens[p + 1] and `last` are
///    its token; its position is p + 1. Later entries keep their contents.
///
/// A search with p >= T - 1 is left as it is. Which rows go on never depends on the hypotheses that have ended, so the
/// host finds those, and when to stop, by reading the log every few steps.
///
/// The node's operands are (logits, rules, then SearchState's members); its results are SearchState's members.
/// Attribute: {beams}.
PUMICE_API SearchState search_step(const Value& logits, const Value& rules, const SearchState& state, int beams);

}  // namespace pumice::ops
