// The checks of `select_tokens`, and its bookkeeping in simpler ops. Shapes use decoding.h's letters.

#include "ops/token_policy.h"

namespace pumice::ops {
namespace {

SearchState search_state_in(const Values& values, std::size_t first) {
  const Value* const v = &values[first];
  return {v[0], v[1], v[2], v[3], v[4], v[5], v[6]};
}

SearchPolicy search_policy_in(const Values& inputs) {
  return {inputs[8], inputs[9], inputs[10], inputs[11], optional_operand(inputs, 12)};
}

Types select_tokens_types(const Values& inputs) {
  constexpr const char* op = "select_tokens";
  check_operand_count(op, inputs, 12, 13);
  const Value& logits = inputs[0];
  const SearchState state = search_state_in(inputs, 1);
  const SearchPolicy policy = search_policy_in(inputs);
  check_rank(op, "logits", logits, 2, "[R, V]");
  check_type(op, "logits", logits, {DType::f32, logits.shape()});
  check_rank(op, "tokens", state.tokens, 2, "[R, T]");
  check_rank(op, "log", state.log, 4, "[B, W, K, 4]");
  check_rank(op, "bad_words", policy.bad_words, 3, "[B, N, L]");
  const std::int64_t rows = logits.dim(0), vocabulary = logits.dim(1);
  const std::int64_t slots = state.log.dim(0), capacity = state.tokens.dim(1);
  for (const Value& table : {state.tokens, state.log, policy.bad_words}) {
    PUMICE_CHECK(table.type().elements() > 0, "{}: {} is empty", op, describe(table));
  }
  const std::int64_t candidates = candidate_count(rows / slots);
  // The log holds tokens as f32.
  PUMICE_CHECK(rows % slots == 0 && vocabulary >= candidates && vocabulary <= 1 << 24,
               "{}: logits {} do not suit {} slots of {} beams", op, describe(logits), slots, rows / slots);

  check_type(op, "rules", policy.rules, {DType::f32, {slots, search_rule_count}});
  check_type(op, "forced", policy.forced, {DType::i32, {slots, capacity}});
  check_type(op, "suppressed", policy.suppressed, {DType::u8, {slots, vocabulary}});
  check_type(op, "bad_words", policy.bad_words, {DType::i32, with_size(policy.bad_words.shape(), 0, slots)});
  if (policy.key) check_type(op, "key", policy.key, {DType::i32, {slots, 2}});

  const TensorType table{DType::i32, {rows, capacity}}, column{DType::i32, {rows}};
  const TensorType log_type{DType::f32, {slots, state.log.dim(1), candidates, log_field_count}};
  Types types{table, table, {DType::f32, {rows}}, column, column, {DType::i32, {slots}}, log_type};
  std::size_t index = 0;
  for (const char* name : {"tokens", "ancestors", "scores", "position", "last", "key_lengths", "log"}) {
    check_type(op, name, inputs[1 + index], types[index]);
    ++index;
  }
  return types;
}

void check_select_tokens(const Values& inputs, const Attributes& /*attributes*/, const Types& results) {
  check_results("select_tokens", results, select_tokens_types(inputs));
}

/// Each is [B, K].
struct SearchCandidates {
  Value score, logprob, parent, token;
};

class SearchBookkeeping {
 public:
  explicit SearchBookkeeping(const Values& inputs)
      : state_(search_state_in(inputs, 1)),
        slots_(state_.log.dim(0)),
        beams_(state_.tokens.dim(0) / slots_),
        capacity_(state_.tokens.dim(1)),
        active_(unsqueeze(greater(state_.key_lengths, 0), 1)) {
    const auto [rules, forced, suppressed, bad_words, key] = search_policy_in(inputs);
    rows_ = {inputs[0],
             state_.tokens,
             unsqueeze(clamp(state_.position, 0, capacity_ - 1), 1),
             {by_row(rules), by_row(forced), by_row(suppressed), by_row(bad_words), key ? by_row(key) : key}};
  }

  Values results() const {
    const SearchCandidates best = best_candidates(token_values(rows_));
    const Value p = by_slot(rows_.position);
    const Value is_end = logical_and(equal(best.token, rule(rule_end)), greater(best.score, impossible));
    const Value ends = logical_and(is_end, greater_equal(p, rule(rule_prefix)));
    const Value is_done = logical_or(greater_equal(p + 1, minimum(rule(rule_max_steps), capacity_)),
                                     logical_and(equal(rule(rule_beams), 1), crop(ends, 1, 0, 1)));

    const Value chosen = first_of(logical_not(ends));
    const auto pick = [&](const Value& field) { return gather_elements(field, chosen, 1); };
    const Value parent = reshape(pick(best.parent) + unsqueeze(rows_.counting(slots_) * beams_, 1), {-1});
    const Value token = reshape(pick(best.token), {-1});
    const Value active = squeeze(by_row(active_), 1);
    return {inherited(state_.tokens, parent, token),
            inherited(state_.ancestors, parent, parent),
            select(active, reshape(pick(best.score), {-1}), state_.scores),
            select(active, squeeze(by_row(select(is_done, 0, p + 1)), 1), state_.position),
            select(active, token, state_.last),
            select(squeeze(logical_and(active_, is_done), 1), 0, state_.key_lengths),
            logged(best, p)};
  }

 private:
  /// [B, ...] to [R, ...], and back.
  Value by_row(const Value& x) const {
    const Value spread = unsqueeze(x, 1);
    return reshape(broadcast_to(spread, with_size(spread.shape(), 1, beams_)), with_size(x.shape(), 0, -1));
  }
  Value by_slot(const Value& x) const { return slice(x, 0, 0, x.dim(0), beams_); }
  Value rule(SearchRule index) const { return by_slot(rows_.rule(index)); }

  /// [R, 1]
  Value past_scores() const {
    const Value beam = unsqueeze(remainder(rows_.counting(slots_ * beams_), beams_), 1), used = rows_.rule(rule_beams);
    const Value at_start = logical_or(equal(rows_.position, 0), equal(used, 1));
    const Value past = select(at_start, select(equal(beam, 0), 0, dead_beam_score), unsqueeze(state_.scores, 1));
    return select(less(beam, used), past, impossible);
  }

  SearchCandidates best_candidates(const TokenValues& tokens) const {
    const Value past = past_scores();
    const Value scores = reshape(select(greater(past, impossible), past + tokens.value, impossible), {slots_, -1});
    const Value place = rows_.counting(scores.dim(1));
    // Only a candidate that was taken ranks as -inf, so none is taken twice.
    Value ranking = maximum(scores, std::numeric_limits<float>::lowest());
    Values taken;
    for (std::int64_t k = 0; k < candidate_count(beams_); ++k) {
      if (k > 0) ranking = select(equal(place, taken.back()), impossible, ranking);
      taken.push_back(argmax(ranking, 1, true));
    }
    const Value score = gather_elements(scores, concat(taken, 1), 1);
    const Value index = select(greater(score, impossible), concat(taken, 1), 0);
    const std::int64_t vocabulary = rows_.logits.dim(1);
    return {score, gather_elements(reshape(tokens.logprob, scores.shape()), index, 1), index / vocabulary,
            remainder(index, vocabulary)};
  }

  /// [B, beams]: where the first true entries of [B, K] are.
  Value first_of(const Value& flags) const {
    const Value wanted = unsqueeze(flags, 1), k = rows_.counting(flags.dim(1));
    const Value ahead = sum(cast(logical_and(wanted, less(k, unsqueeze(k, 1))), DType::i32), -1);
    return argmax(logical_and(wanted, equal(unsqueeze(ahead, 1), unsqueeze(rows_.counting(beams_), 1))), -1);
  }

  /// Each row of a table with its parent's entries before p, and `entry` there.
  Value inherited(const Value& table, const Value& parent, const Value& entry) const {
    const Value at = rows_.counting(capacity_);
    const Value appended = select(equal(at, rows_.position), unsqueeze(entry, 1), table);
    return select(by_row(active_), select(less(at, rows_.position), gather(table, parent, 0), appended), table);
  }

  Value logged(const SearchCandidates& best, const Value& p) const {
    const auto field = [](const Value& x) { return unsqueeze(as_f32(x), 2); };
    const Value entries = concat({field(best.score), field(best.logprob), field(best.parent), field(best.token)}, 2);
    const std::int64_t steps = state_.log.dim(1);
    const Value is_new = equal(rows_.counting(steps), select(active_, remainder(p, steps), -1));
    return select(reshape(is_new, {slots_, steps, 1, 1}), unsqueeze(entries, 1), state_.log);
  }

  SearchState state_;
  std::int64_t slots_, beams_, capacity_;
  Value active_;  ///< [B, 1]
  PolicyRows rows_;
};

Values decompose_select_tokens(const Values& inputs, const Attributes& /*attributes*/, const Types& /*results*/) {
  return SearchBookkeeping(inputs).results();
}

constexpr ir::OpDef select_tokens_op{ir::Op::other, "select_tokens", check_select_tokens, decompose_select_tokens};

}  // namespace

SearchState select_tokens(const Value& logits, const SearchState& state, const SearchPolicy& policy) {
  const Values inputs =
      with_optional({logits, state.tokens, state.ancestors, state.scores, state.position, state.last, state.key_lengths,
                     state.log, policy.rules, policy.forced, policy.suppressed, policy.bad_words},
                    policy.key);
  return search_state_in(ir::append(select_tokens_op, inputs, {}, select_tokens_types(inputs)), 0);
}

}  // namespace pumice::ops
