#pragma once

// The ops that keep a token search on the device. They are not public API.
// R rows are B slots of `beams` adjacent rows each; T is the capacity in steps, and V the size of the vocabulary.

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

/// The last axis of `SearchPolicy::rules`. At position p, a row's text is the start token and then tokens[r, 0..p-1].
enum SearchRule {
  rule_start,
  rule_end,          ///< The end token, or -1.
  rule_prefix,       ///< While p is below this, the end token ends nothing.
  rule_min_steps,    ///< While p is below this, the end token is banned.
  rule_max_steps,    ///< The slot goes idle after this many steps, or T.
  rule_beams,        ///< How many of the slot's rows take part.
  rule_ngram,        ///< Bans a token that would repeat an n-gram of the text. 0 for none.
  rule_penalty,      ///< The repetition penalty.
  rule_suppresses,   ///< 0 if `suppressed` is to be ignored.
  rule_begin,        ///< The position at which `suppress_at_begin` counts.
  rule_bad_words,    ///< How many of `bad_words` count.
  rule_temperature,  ///< Above 0 the slot samples, and must have one beam.
  rule_top_k,        ///< 0 for no limit.
  rule_top_p,
  search_rule_count = 16,
};

/// The bits of `SearchPolicy::suppressed`.
enum SuppressFlag { suppress_always = 1, suppress_at_begin = 2 };

/// What each slot's request asks for. No step changes it.
struct SearchPolicy {
  Value rules;       ///< f32 [B, search_rule_count]
  Value forced;      ///< i32 [B, T]: the token that is forced at each position, or -1.
  Value suppressed;  ///< u8 [B, V]
  /// i32 [B, N, L]: each word backwards, padded with -1. Its last token is banned when tokens[r, 0..p-1] ends with the
  /// rest.
  Value bad_words;
  Value key = {};  ///< i32 [B, 2], for Philox. Without it no slot samples.
};

/// The last axis of the search log.
enum LogField { log_score, log_logprob, log_parent, log_token, log_field_count };

/// K: how many candidates a step ranks. At most `beams` of them end, so enough go on.
constexpr std::int64_t candidate_count(std::int64_t beams) { return beams == 1 ? 1 : 2 * beams; }

/// As in transformers, beams after the first start so low that they lose to any real candidate.
inline constexpr float dead_beam_score = -1e9F;
/// Sampling drops the tokens that are this far below the best. The noise spans less, so none of them could win.
inline constexpr float sampling_floor = -32;

struct SearchState {
  Value tokens;       ///< i32 [R, T]: the token that each step chose.
  Value ancestors;    ///< i32 [R, T]: for `cached_attention`.
  Value scores;       ///< f32 [R]
  Value position;     ///< i32 [R]: p, from 0 to T - 1, and equal within a slot.
  Value last;         ///< i32 [R]: the token that the next step reads.
  Value key_lengths;  ///< i32 [B]: above 0 while the slot runs. An idle slot's state is left as it is.
  Value log;          ///< f32 [B, W, K, log_field_count]: the last W steps, at p % W.
};

/// Chooses the next tokens from f32 logits x [R, V], with V >= K.
///
/// The policy gives each token of a row a value:
/// 1. It is x - lse, with lse = logsumexp(x). For a token of the text, the penalty multiplies that; with one beam it
///    multiplies a negative x instead, and divides any other. A banned token has -inf.
/// 2. A slot that samples takes y = (value - the largest) / temperature. It keeps the tokens at or above
///    `sampling_floor` that fewer than top_k beat, and of those the ones whose betters hold less than top_p of their
///    sum of exp(y). Token t then has y - log(-log(1 - u)), where u is word t % 4 of philox({t / 4, p, 0, 0}, key),
///    plus a half, over 2^32. The best of these is a draw from softmax(y).
/// 3. If lse is not finite, token 0 has +inf and the others -inf.
/// 4. A forced token has 0 and the others -inf, whatever came before.
///
/// Then the bookkeeping:
/// 5. A score is the row's past plus the value. The past is 0 with one beam; else scores[r], which at p = 0 is read as
/// 0
///    for the first row and `dead_beam_score` for the others. A row whose past is -inf offers nothing.
/// 6. The K best scores go to the log in order, ties going to the lower row, then token. Each has x - lse (0 if forced)
///    and its row within the slot. One of -inf has parent 0 and token 0, and does not end. With one beam only the first
///    is specified.
/// 7. The first candidates that do not end become the rows. Each takes its score and its parent's tokens and ancestors
///    before p; at p come its token and its parent's row among the R; `last` is its token, and its position p + 1.
/// 8. After its last step, or the end token with one beam, a slot's position and key length become 0.
///
/// Which rows go on never depends on the beams that have ended, so the host finds those, and when to stop, by reading
/// the log every few steps.
///
/// The node's operands are the logits, SearchState's members and SearchPolicy's; its results are SearchState's members.
PUMICE_API SearchState select_tokens(const Value& logits, const SearchState& state, const SearchPolicy& policy);

}  // namespace pumice::ops
