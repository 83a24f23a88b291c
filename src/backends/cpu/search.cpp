// ops::select_tokens, one slot to a task.

#include <cmath>
#include <limits>

#include "backends/cpu/operators.h"
#include "backends/cpu/search_policy.h"

namespace pumice::cpu {
namespace {

constexpr float never = -std::numeric_limits<float>::infinity();

struct Candidate {
  float score, logprob;
  std::int32_t parent, token;
};

/// The best candidates so far, best first. Of two that tie, the one offered first leads.
struct Ranking {
  Candidate* entries;
  Index size;

  bool admits(float score) const { return score > entries[size - 1].score; }
  void offer(const Candidate& candidate) const {
    if (!admits(candidate.score)) return;
    Index place = size - 1;
    for (; place > 0 && candidate.score > entries[place - 1].score; --place) entries[place] = entries[place - 1];
    entries[place] = candidate;
  }
};

class SelectTokensOperator final : public Operator {
 public:
  explicit SelectTokensOperator(const plan::SelectTokens& kernel)
      : kernel_(kernel),
        beams_(kernel.beams()),
        vocabulary_(kernel.vocabulary()),
        capacity_(kernel.capacity()),
        candidates_(scratch.reserve<Candidate>(ops::candidate_count(beams_))),
        adjusted_(scratch.reserve<float>(kernel.key ? 2 * vocabulary_ : vocabulary_)),
        history_(scratch.reserve<std::int32_t>(beams_ * capacity_)) {}

  void run(const Context& context) const override {
    context.each_item(kernel_.slots(), beams_ * vocabulary_, [&](Index slot, std::byte* memory) {
      if (integers(context, kernel_.key_lengths)[slot] > 0) run_slot(context, slot, memory);
    });
  }

 private:
  /// Tokens are looked at singly only in runs whose best could be a candidate.
  static constexpr Index run_length = 256;

  static std::int32_t* integers(const Context& context, const plan::View& view) {
    return context.at(view).as<std::int32_t>();
  }

  SlotPolicy policy_of(const Context& context, Index slot) const {
    const Index words = kernel_.bad_words.size(1), length = kernel_.bad_words.size(2);
    return {context.at(kernel_.rules).as<float>() + slot * ops::search_rule_count,
            context.at(kernel_.suppressed).as<std::uint8_t>() + slot * vocabulary_,
            integers(context, kernel_.bad_words) + slot * words * length,
            words,
            length,
            kernel_.key ? integers(context, kernel_.key) + 2 * slot : nullptr};
  }

  void run_slot(const Context& context, Index slot, std::byte* memory) const {
    const SlotPolicy policy = policy_of(context, slot);
    const Index first_row = slot * beams_, used = std::min<Index>(policy.rule(ops::rule_beams), beams_);
    std::int32_t* const position = integers(context, kernel_.position) + first_row;
    const Index p = std::clamp<Index>(position[0], 0, capacity_ - 1);

    const Ranking ranking = {candidates_.in(memory), ops::candidate_count(beams_)};
    std::fill_n(ranking.entries, ranking.size, Candidate{never, never, 0, 0});
    for (Index beam = 0; beam < used; ++beam) {
      const float at_start = beam == 0 ? 0 : ops::dead_beam_score;
      const float past = p == 0 || used == 1 ? at_start : context.at(kernel_.scores).as<float>()[first_row + beam];
      if (past > never) offer_row(context, policy, first_row + beam, p, past, ranking, memory);
    }
    write_log(context, slot, p, ranking);

    const auto ends = [&](const Candidate& candidate) {
      return candidate.token == policy.rule(ops::rule_end) && candidate.score > never &&
             p >= policy.rule(ops::rule_prefix);
    };
    const bool is_done =
        p + 1 >= std::min<Index>(policy.rule(ops::rule_max_steps), capacity_) || (used == 1 && ends(*ranking.entries));
    for (Index i = 0, kept = 0; i < ranking.size; ++i) {
      if (!ends(ranking.entries[i])) ranking.entries[kept++] = ranking.entries[i];
    }
    extend_rows(context, first_row, p, ranking.entries, memory);
    std::fill_n(position, beams_, is_done ? 0 : static_cast<std::int32_t>(p + 1));
    if (is_done) integers(context, kernel_.key_lengths)[slot] = 0;
  }

  void offer_row(const Context& context, const SlotPolicy& policy, Index row, Index p, float past,
                 const Ranking& ranking, std::byte* memory) const {
    const Simd& simd = context.simd;
    const auto parent = static_cast<std::int32_t>(row % beams_);
    if (const std::int32_t forced = integers(context, kernel_.forced)[row / beams_ * capacity_ + p]; forced >= 0) {
      if (forced < vocabulary_) ranking.offer({past, 0, parent, forced});
      return;
    }

    const float* const logits = context.at(kernel_.logits).as<float>() + row * vocabulary_;
    const float top = simd.fold(ir::Op::maximum, logits, vocabulary_);
    const float log_total = std::log(simd.exp_sum(logits, top, nullptr, vocabulary_));
    if (!std::isfinite(top + log_total)) return ranking.offer({-never, 0, parent, 0});
    const auto normalised = [&](float logit) { return (logit - top) - log_total; };

    std::int32_t* const text = history_.in(memory);
    text[0] = policy.rule(ops::rule_start);
    std::copy_n(integers(context, kernel_.tokens) + row * capacity_, p, text + 1);
    float* const adjusted = adjusted_.in(memory);
    adjust_logits(policy, {text, text + p + 1}, {logits, logits + vocabulary_}, top + log_total, adjusted);

    if (policy.samples()) {
      const auto [value, token] =
          draw_token(simd, policy, p, {adjusted, adjusted + vocabulary_}, adjusted + vocabulary_);
      return ranking.offer({value, normalised(logits[token]), parent, token});
    }
    for (Index start = 0; start < vocabulary_; start += run_length) {
      const Index count = std::min(run_length, vocabulary_ - start);
      if (!ranking.admits(past + normalised(simd.fold(ir::Op::maximum, adjusted + start, count)))) continue;
      for (auto token = static_cast<std::int32_t>(start); token < start + count; ++token) {
        ranking.offer({past + normalised(adjusted[token]), normalised(logits[token]), parent, token});
      }
    }
  }

  void write_log(const Context& context, Index slot, Index p, const Ranking& ranking) const {
    const Index steps = kernel_.log.size(1);
    float* entry =
        context.at(kernel_.log).as<float>() + (slot * steps + p % steps) * ranking.size * ops::log_field_count;
    for (Index i = 0; i < ranking.size; ++i, entry += ops::log_field_count) {
      entry[ops::log_score] = ranking.entries[i].score;
      entry[ops::log_logprob] = ranking.entries[i].logprob;
      entry[ops::log_parent] = static_cast<float>(ranking.entries[i].parent);
      entry[ops::log_token] = static_cast<float>(ranking.entries[i].token);
    }
  }

  void extend_rows(const Context& context, Index first_row, Index p, const Candidate* chosen, std::byte* memory) const {
    const auto inherit = [&](const plan::View& view) {
      std::int32_t* rows = integers(context, view) + first_row * capacity_;
      std::int32_t* before = history_.in(memory);
      for (Index b = 0; b < beams_; ++b) std::copy_n(rows + b * capacity_, p, before + b * p);
      for (Index b = 0; b < beams_; ++b) std::copy_n(before + chosen[b].parent * p, p, rows + b * capacity_);
      return rows;
    };
    std::int32_t* tokens = inherit(kernel_.tokens);
    std::int32_t* ancestors = inherit(kernel_.ancestors);
    for (Index b = 0; b < beams_; ++b) {
      tokens[b * capacity_ + p] = chosen[b].token;
      ancestors[b * capacity_ + p] = static_cast<std::int32_t>(first_row + chosen[b].parent);
      context.at(kernel_.scores).as<float>()[first_row + b] = chosen[b].score;
      integers(context, kernel_.last)[first_row + b] = chosen[b].token;
    }
  }

  const plan::SelectTokens& kernel_;
  Index beams_, vocabulary_, capacity_;
  Slot<Candidate> candidates_;
  Slot<float> adjusted_;
  Slot<std::int32_t> history_;
};

}  // namespace

OperatorPtr make_operator(const plan::SelectTokens& kernel, const Setup& /*setup*/) {
  return std::make_unique<SelectTokensOperator>(kernel);
}

}  // namespace pumice::cpu
