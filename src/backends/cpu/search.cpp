// ops::search_step, one search to a task.

#include <cmath>
#include <limits>

#include "backends/cpu/operators.h"
#include "ops/decoding.h"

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
  void insert(const Candidate& candidate) const {
    Index place = size - 1;
    for (; place > 0 && candidate.score > entries[place - 1].score; --place) entries[place] = entries[place - 1];
    entries[place] = candidate;
  }
};

/// Whether `token` may not follow tokens[0..p].
bool is_banned(const std::int32_t* rules, const std::int32_t* tokens, Index p, std::int32_t token) {
  if (token == rules[ops::rule_end] && p + 1 < rules[ops::rule_min_length]) return true;
  if (token == rules[ops::rule_run_limited] && p >= 2 && std::count(tokens + p - 2, tokens + p + 1, token) == 3) {
    return true;
  }
  const Index context = Index{rules[ops::rule_ngram]} - 1;
  for (Index at = context; context >= 0 && at <= p; ++at) {
    if (tokens[at] == token && std::equal(tokens + at - context, tokens + at, tokens + p + 1 - context)) return true;
  }
  return false;
}

class SearchOperator final : public Operator {
 public:
  explicit SearchOperator(const plan::SearchStep& kernel)
      : kernel_(kernel),
        beams_(kernel.beams),
        searches_(kernel.logits.size(0) / beams_),
        vocabulary_(kernel.logits.size(1)),
        capacity_(kernel.tokens.size(1)),
        candidates_(scratch.reserve<Candidate>(2 * beams_)),
        peaks_(scratch.reserve<float>(ceil_div(vocabulary_, run_length))),
        history_(scratch.reserve<std::int32_t>(beams_ * capacity_)) {}

  void run(const Context& context) const override {
    context.each_item(searches_, beams_ * vocabulary_, [&](Index search, std::byte* memory) {
      const Index p = std::max(integers(context, kernel_.position)[search * beams_], 0);
      if (p >= capacity_ - 1) return;
      const Ranking ranking = {candidates_.in(memory), 2 * beams_};
      // Places that nothing claims hold a token that goes on, so there are always enough of those.
      const std::int32_t end = integers(context, kernel_.rules)[ops::rule_end];
      std::fill_n(ranking.entries, ranking.size, Candidate{never, never, 0, end == 0 ? 1 : 0});
      for (Index row = search * beams_; row < (search + 1) * beams_; ++row) offer(context, row, p, ranking, memory);
      write_log(context, search, p, ranking);
      for (Index i = 0, kept = 0; i < ranking.size; ++i) {
        if (ranking.entries[i].token != end) ranking.entries[kept++] = ranking.entries[i];
      }
      advance(context, search * beams_, p, ranking.entries, memory);
    });
  }

 private:
  /// Tokens are looked at singly only in runs whose best could be a candidate.
  static constexpr Index run_length = 256;

  static std::int32_t* integers(const Context& context, const plan::View& view) {
    return context.at(view).as<std::int32_t>();
  }

  void offer(const Context& context, Index row, Index p, const Ranking& ranking, std::byte* memory) const {
    const std::int32_t* rules = integers(context, kernel_.rules);
    const float base = beams_ == 1 ? 0 : context.at(kernel_.scores).as<float>()[row];
    const auto parent = static_cast<std::int32_t>(row % beams_);
    std::int32_t forced = p == 0 ? rules[ops::rule_forced_first] : -1;
    if (p + 1 == rules[ops::rule_max_new] && rules[ops::rule_forced_last] >= 0) forced = rules[ops::rule_forced_last];
    if (forced >= 0) {
      if (forced < vocabulary_ && ranking.admits(base)) ranking.insert({base, 0, parent, forced});
      return;
    }

    const float* logits = context.at(kernel_.logits).as<float>() + row * vocabulary_;
    const std::int32_t* tokens = integers(context, kernel_.tokens) + row * capacity_;
    float* peaks = peaks_.in(memory);
    const Index runs = ceil_div(vocabulary_, run_length);
    const auto end_of = [&](Index run) { return std::min(vocabulary_, (run + 1) * run_length); };
    for (Index run = 0; run < runs; ++run) {
      peaks[run] = context.simd.fold(ir::Op::maximum, logits + run * run_length, end_of(run) - run * run_length);
    }
    const float largest = context.simd.fold(ir::Op::maximum, peaks, runs);
    const float log_sum = std::log(context.simd.exp_sum(logits, largest, nullptr, vocabulary_));
    const auto logprob = [&](float logit) { return (logit - largest) - log_sum; };
    for (Index run = 0; run < runs; ++run) {
      if (!ranking.admits(base + logprob(peaks[run]))) continue;
      for (auto token = static_cast<std::int32_t>(run * run_length); token < end_of(run); ++token) {
        const Candidate candidate = {base + logprob(logits[token]), logprob(logits[token]), parent, token};
        if (ranking.admits(candidate.score) && !is_banned(rules, tokens, p, token)) ranking.insert(candidate);
      }
    }
  }

  void write_log(const Context& context, Index search, Index p, const Ranking& ranking) const {
    float* entry = context.at(kernel_.log).as<float>() + (p * searches_ + search) * ranking.size * ops::log_field_count;
    for (Index i = 0; i < ranking.size; ++i, entry += ops::log_field_count) {
      entry[ops::log_score] = ranking.entries[i].score;
      entry[ops::log_logprob] = ranking.entries[i].logprob;
      entry[ops::log_parent] = static_cast<float>(ranking.entries[i].parent);
      entry[ops::log_token] = static_cast<float>(ranking.entries[i].token);
    }
  }

  void advance(const Context& context, Index first_row, Index p, const Candidate* chosen, std::byte* memory) const {
    const auto inherit = [&](const plan::View& view, Index length) {
      std::int32_t* rows = integers(context, view) + first_row * capacity_;
      std::int32_t* before = history_.in(memory);
      for (Index b = 0; b < beams_; ++b) std::copy_n(rows + b * capacity_, length, before + b * length);
      for (Index b = 0; b < beams_; ++b) std::copy_n(before + chosen[b].parent * length, length, rows + b * capacity_);
      return rows;
    };
    std::int32_t* tokens = inherit(kernel_.tokens, p + 1);
    std::int32_t* ancestors = inherit(kernel_.ancestors, p);
    for (Index b = 0; b < beams_; ++b) {
      tokens[b * capacity_ + p + 1] = chosen[b].token;
      ancestors[b * capacity_ + p] = static_cast<std::int32_t>(first_row + chosen[b].parent);
      context.at(kernel_.scores).as<float>()[first_row + b] = chosen[b].score;
      integers(context, kernel_.last)[first_row + b] = chosen[b].token;
      integers(context, kernel_.position)[first_row + b] = static_cast<std::int32_t>(p + 1);
    }
  }

  const plan::SearchStep& kernel_;
  Index beams_, searches_, vocabulary_, capacity_;
  Slot<Candidate> candidates_;
  Slot<float> peaks_;
  Slot<std::int32_t> history_;
};

}  // namespace

OperatorPtr make_operator(const plan::SearchStep& kernel, const Setup& /*setup*/) {
  return std::make_unique<SearchOperator>(kernel);
}

}  // namespace pumice::cpu
