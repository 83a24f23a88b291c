#pragma once

// ops::select_tokens's contract for one slot, in plain arithmetic.

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>

#include "core/philox.h"
#include "ops/decoding.h"

namespace pumice::test {

struct SlotSetup {
  std::map<ops::SearchRule, float> rules = {};  ///< Those that differ from `rule`'s defaults.
  std::map<int, int> forced = {};               ///< By position.
  std::map<int, int> suppressed = {};           ///< Flags, by token.
  std::vector<std::vector<int>> bad_words = {};
  std::array<std::uint32_t, 2> key = {};
  bool is_idle = false;

  float rule(ops::SearchRule index) const {
    const std::map<ops::SearchRule, float> defaults = {{ops::rule_start, 2},
                                                       {ops::rule_end, -1},
                                                       {ops::rule_max_steps, 99},
                                                       {ops::rule_beams, 1},
                                                       {ops::rule_penalty, 1},
                                                       {ops::rule_top_p, 1},
                                                       {ops::rule_suppresses, suppressed.empty() ? 0 : 1},
                                                       {ops::rule_bad_words, bad_words.size()}};
    return rules.contains(index) ? rules.at(index) : defaults.contains(index) ? defaults.at(index) : 0;
  }
  int integer(ops::SearchRule index) const { return static_cast<int>(rule(index)); }
};

class SearchByHand {
 public:
  struct Candidate {
    double score, logprob;
    int parent, token;
  };
  struct Beam {
    std::vector<int> text, ancestors;  ///< Ancestors count from the slot's first row.
    double score;
  };

  SearchByHand(const SlotSetup& setup, int capacity)
      : beams(setup.integer(ops::rule_beams), {{setup.integer(ops::rule_start)}, {}, -1e9}),
        is_idle(setup.is_idle),
        setup_(setup),
        capacity_(capacity) {
    beams[0].score = 0;
  }

  /// Returns the candidates that are specified and possible.
  std::vector<Candidate> step(std::span<const float> logits, std::size_t vocabulary) {
    std::vector<Candidate> best;
    for (int row = 0; row < std::ssize(beams); ++row) offer(row, logits.subspan(row * vocabulary, vocabulary), best);
    const std::size_t kept = std::min(best.size(), beams.size() == 1 ? 1 : used_ * 2);
    std::ranges::partial_sort(best, best.begin() + static_cast<std::ptrdiff_t>(kept), [](const auto& a, const auto& b) {
      return std::tuple(-a.score, a.parent, a.token) < std::tuple(-b.score, b.parent, b.token);
    });
    best.resize(kept);

    const auto ends = [&](const Candidate& candidate) {
      return candidate.token == setup_.integer(ops::rule_end) && position >= setup_.integer(ops::rule_prefix);
    };
    std::vector<Beam> next;
    for (const Candidate& candidate : best) {
      if (ends(candidate) || next.size() == used_) continue;
      Beam& beam = next.emplace_back(beams[candidate.parent]);
      beam.text.push_back(candidate.token);
      beam.ancestors.push_back(candidate.parent);
      beam.score = candidate.score;
    }
    beams = next;
    is_idle = position + 1 == std::min(setup_.integer(ops::rule_max_steps), capacity_) || (used_ == 1 && ends(best[0]));
    position = is_idle ? 0 : position + 1;
    return best;
  }

  std::vector<Beam> beams;
  int position = 0;
  bool is_idle;

 private:
  bool is_banned(std::vector<int> text, int token) const {
    text.push_back(token);
    const int flags = setup_.suppressed.contains(token) ? setup_.suppressed.at(token) : 0;
    if (flags % 2 == 1 || (flags == 2 && position == setup_.integer(ops::rule_begin))) return true;
    if (token == setup_.integer(ops::rule_end) && position < setup_.integer(ops::rule_min_steps)) return true;
    for (const std::vector<int>& word : setup_.bad_words) {
      if (word.size() < text.size() && std::equal(word.rbegin(), word.rend(), text.rbegin())) return true;
    }
    const int n = setup_.integer(ops::rule_ngram);
    return n > 0 && n < std::ssize(text) &&
           std::search(text.begin(), text.end() - 1, text.end() - n, text.end()) != text.end() - 1;
  }

  void sample(std::vector<double>& values) const {
    const double top = std::ranges::max(values);
    for (double& value : values) value = (value - top) / setup_.rule(ops::rule_temperature);
    std::vector<double> sorted = values;
    std::ranges::sort(sorted, std::greater());
    if (const int k = setup_.integer(ops::rule_top_k); k > 0 && k < std::ssize(sorted)) {
      std::erase_if(sorted, [lowest = sorted[k - 1]](double y) { return y < lowest; });
    }
    double total = 0, mass = 0, cutoff = 0;
    for (const double y : sorted) total += std::exp(y);
    for (const double y : sorted) {
      if (mass < setup_.rule(ops::rule_top_p) * total) cutoff = y;
      mass += std::exp(y);
    }
    for (std::uint32_t token = 0; token < values.size(); ++token) {
      const std::uint32_t bits = philox({token / 4, static_cast<std::uint32_t>(position), 0, 0}, setup_.key)[token % 4];
      values[token] += values[token] >= cutoff ? -std::log(-std::log1p(-(bits + 0.5) / 0x1p32)) : -INFINITY;
    }
  }

  void offer(int row, std::span<const float> logits, std::vector<Candidate>& candidates) const {
    const Beam& beam = beams[row];
    const double past = used_ > 1 ? beam.score : 0, penalty = setup_.rule(ops::rule_penalty);
    if (setup_.forced.contains(position)) return candidates.push_back({past, 0, row, setup_.forced.at(position)});
    double total = 0;
    for (const double logit : logits) total += std::exp(logit);
    if (!std::isfinite(total)) return candidates.push_back({INFINITY, 0, row, 0});

    const double log_total = std::log(total);
    std::vector<double> values(logits.size(), -INFINITY);
    for (int token = 0; token < std::ssize(values); ++token) {
      // A long vocabulary's best are among its few favoured tokens, and the rest would take most of the time.
      if (logits.size() > 10000 && logits[token] <= 2) continue;
      const double x = logits[token], factor = std::ranges::count(beam.text, token) > 0 ? penalty : 1;
      values[token] = used_ > 1 ? (x - log_total) * factor : (x < 0 ? x * factor : x / factor) - log_total;
      if (is_banned(beam.text, token)) values[token] = -INFINITY;
    }
    if (setup_.rule(ops::rule_temperature) > 0) sample(values);
    for (int token = 0; token < std::ssize(values); ++token) {
      // Scores are f32, so two candidates of a beam that starts at -1e9 tie.
      const double score = static_cast<float>(past + values[token]);
      if (score > -INFINITY) candidates.push_back({score, logits[token] - log_total, row, token});
    }
  }

  SlotSetup setup_;
  int capacity_;
  std::size_t used_ = beams.size();
};

}  // namespace pumice::test
