// The shapes in comments use decoding.h's letters, and K for a search's 2 beams candidates.

#include <cmath>
#include <limits>

#include "core/arithmetic.h"
#include "ops/decoding.h"
#include "ops/rules.h"

namespace pumice::ops {
namespace {

Types search_step_types(const Values& inputs, std::int64_t beams) {
  constexpr const char* op = "search_step";
  check_operand_count(op, inputs, 8, 8);
  const Value &logits = inputs[0], &tokens = inputs[2];
  check_option(op, "beams", beams, 1);
  check_rank(op, "logits", logits, 2, "[R, V]");
  check_type(op, "logits", logits, {DType::f32, logits.shape()});
  const std::int64_t rows = logits.dim(0);
  PUMICE_CHECK(rows > 0 && rows % beams == 0 && logits.dim(1) >= 2 * beams, "{}: logits {} do not suit {} beams", op,
               describe(logits), beams);
  check_type(op, "rules", inputs[1], {DType::i32, {search_rule_count}});
  check_rank(op, "tokens", tokens, 2, "[R, T]");
  check_option(op, "the capacity", tokens.dim(1), 1);
  const TensorType table{DType::i32, {rows, tokens.dim(1)}}, column{DType::i32, {rows}};
  const TensorType log_type{DType::f32, {tokens.dim(1), rows / beams, 2 * beams, log_field_count}};
  Types state{table, table, {DType::f32, {rows}}, column, column, log_type};
  std::size_t index = 0;
  for (const char* name : {"tokens", "ancestors", "scores", "position", "last", "log"}) {
    check_type(op, name, inputs[2 + index], state[index]);
    ++index;
  }
  return state;
}

void check_search_step(const Values& inputs, const Attributes& attributes, const Types& results) {
  check_results("search_step", results, search_step_types(inputs, attributes.integer("beams")));
}

/// Each is [B, K], or [R] once chosen.
struct SearchCandidates {
  Value score, logprob, parent, token;
};

class SearchStepLowering {
 public:
  SearchStepLowering(const Values& inputs, std::int64_t beams)
      : logits_(inputs[0]),
        rules_(inputs[1]),
        state_{inputs[2], inputs[3], inputs[4], inputs[5], inputs[6], inputs[7]},
        beams_(beams),
        searches_(logits_.dim(0) / beams),
        vocabulary_(logits_.dim(1)),
        p_(unsqueeze(state_.position, 1)),
        slot_(counting(state_.tokens.dim(1))),
        active_(less(p_, static_cast<double>(slot_.dim(0) - 1))) {}

  Values results() const {
    const SearchCandidates best = best_candidates(allowed_logprobs());
    const Value chosen = continuing(best.token);
    const auto pick = [&](const Value& field) { return gather_elements(field, chosen, 1); };
    const Value first_row = unsqueeze(counting(searches_) * static_cast<double>(beams_), 1);
    const Value parent = reshape(pick(best.parent) + first_row, {-1});
    const Value token = reshape(pick(best.token), {-1});
    const Value active = squeeze(active_, 1);
    return {inherited(state_.tokens, parent, p_ + 1, token),
            inherited(state_.ancestors, parent, p_, parent),
            select(active, reshape(pick(best.score), {-1}), state_.scores),
            select(active, state_.position + 1, state_.position),
            select(active, token, state_.last),
            logged(best)};
  }

 private:
  static constexpr double never = -std::numeric_limits<double>::infinity();

  Value counting(std::int64_t length) const { return iota(logits_.graph(), DType::i32, length); }
  Value rule(SearchRule index) const { return crop(rules_, 0, index, 1); }
  /// tokens[r, p - back], or the first token before the start.
  Value recent_tokens(const Value& back) const { return gather_elements(state_.tokens, maximum(p_ - back, 0), 1); }

  /// [R, T]: the slots whose token follows an earlier copy of the last n - 1 tokens.
  Value ngram_ends() const {
    const Value context = rule(rule_ngram) - 1;
    const Value earlier = gather(state_.tokens, maximum(unsqueeze(slot_ - 1, 1) - slot_, 0), 1);  // [R, slot, back]
    const Value differs = logical_and(not_equal(earlier, unsqueeze(recent_tokens(slot_), 1)), less(slot_, context));
    const Value in_range = logical_and(greater_equal(slot_, context), less_equal(slot_, p_));
    return logical_and(logical_and(in_range, greater_equal(context, 0)), logical_not(max(differs, -1)));
  }

  /// [R, V]. A token is two digits, so the product of their one-hot codes marks it without an [R, T, V] tensor.
  Value ngram_bans() const {
    const double base = std::ceil(std::sqrt(static_cast<double>(vocabulary_)));
    const auto lows = static_cast<std::int64_t>(base);
    const Value high = unsqueeze(select(ngram_ends(), state_.tokens / base, -1), 1);
    const Value high_code = as_f32(equal(high, unsqueeze(counting(ceil_div(vocabulary_, lows)), 1)));
    const Value low_code = as_f32(equal(unsqueeze(remainder(state_.tokens, base), 2), counting(lows)));
    return greater(crop(reshape(matmul(high_code, low_code), {logits_.dim(0), -1}), 1, 0, vocabulary_), 0);
  }

  /// [R, V]
  Value allowed_logprobs() const {
    const Value token = counting(vocabulary_);
    const Value limited = rule(rule_run_limited);
    const Value in_run = logical_and(min(equal(recent_tokens(counting(3)), limited), -1, true), greater(p_, 1));
    const Value too_early = less(p_ + 1, rule(rule_min_length));
    Value banned = logical_or(ngram_bans(), equal(token, select(in_run, limited, -1)));
    banned = logical_or(banned, equal(token, select(too_early, rule(rule_end), -1)));
    const Value logprob = log_softmax(logits_);
    const Value allowed = select(logical_or(banned, not_equal(logprob, logprob)), never, logprob);

    const Value last = rule(rule_forced_last);
    const Value is_last = logical_and(equal(p_ + 1, rule(rule_max_new)), greater_equal(last, 0));
    const Value forced = select(is_last, last, select(equal(p_, 0), rule(rule_forced_first), -1));
    return select(less(forced, 0), allowed, select(equal(token, forced), 0, never));
  }

  SearchCandidates best_candidates(const Value& logprob) const {
    const Value scores = reshape(beams_ == 1 ? logprob : logprob + unsqueeze(state_.scores, 1), {searches_, -1});
    const Value place = counting(scores.dim(1));
    // Only a candidate that was taken ranks as -inf, so none is taken twice, and at most `beams` are the end token.
    Value ranking = maximum(scores, std::numeric_limits<float>::lowest());
    Values taken;
    for (std::int64_t k = 0; k < 2 * beams_; ++k) {
      if (k > 0) ranking = select(equal(place, taken.back()), never, ranking);
      taken.push_back(argmax(ranking, 1, true));
    }
    const Value index = concat(taken, 1);
    const auto vocabulary = static_cast<double>(vocabulary_);
    return {gather_elements(scores, index, 1), gather_elements(reshape(logprob, scores.shape()), index, 1),
            index / vocabulary, remainder(index, vocabulary)};
  }

  /// [B, beams]: the first candidates that are not the end token.
  Value continuing(const Value& token) const {
    const Value goes_on = unsqueeze(not_equal(token, rule(rule_end)), 1);  // [B, 1, K]
    const Value k = counting(2 * beams_);
    const Value ahead = sum(cast(logical_and(goes_on, less(k, unsqueeze(k, 1))), DType::i32), -1);
    return argmax(logical_and(goes_on, equal(unsqueeze(ahead, 1), unsqueeze(counting(beams_), 1))), -1);
  }

  /// Each row of a table with its parent's entries before slot `end`, and `entry` there.
  Value inherited(const Value& table, const Value& parent, const Value& end, const Value& entry) const {
    const Value appended = select(equal(slot_, end), unsqueeze(entry, 1), table);
    return select(active_, select(less(slot_, end), gather(table, parent, 0), appended), table);
  }

  Value logged(const SearchCandidates& best) const {
    const auto field = [](const Value& x) { return unsqueeze(as_f32(x), 2); };
    const Value entries = concat({field(best.score), field(best.logprob), field(best.parent), field(best.token)}, 2);
    const Value step = slice(select(active_, p_, -1), 0, 0, p_.dim(0), beams_);
    return select(equal(along_axis(slot_, 0, 4), along_axis(step, 1, 4)), entries, state_.log);
  }

  Value logits_, rules_;
  SearchState state_;
  std::int64_t beams_, searches_, vocabulary_;
  Value p_, slot_, active_;  ///< [R, 1], [T] and [R, 1]
};

Values decompose_search_step(const Values& inputs, const Attributes& attributes, const Types& /*results*/) {
  return SearchStepLowering(inputs, attributes.integer("beams")).results();
}

constexpr ir::OpDef search_step_op{ir::Op::search_step, "search_step", check_search_step, decompose_search_step};

}  // namespace

SearchState search_step(const Value& logits, const Value& rules, const SearchState& state, int beams) {
  const Values inputs{logits,       rules,          state.tokens, state.ancestors,
                      state.scores, state.position, state.last,   state.log};
  const Values next =
      ir::append(search_step_op, inputs, Attributes().set_integer("beams", beams), search_step_types(inputs, beams));
  return {next[0], next[1], next[2], next[3], next[4], next[5]};
}

}  // namespace pumice::ops
