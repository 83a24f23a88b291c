#pragma once

// ops::search_step's contract in plain arithmetic.

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/decoding.h"

namespace pumice::test {

struct SearchSetup {
  std::int64_t searches, beams, vocabulary, capacity;
  std::array<std::int32_t, ops::search_rule_count> rules;

  std::int64_t rows() const { return searches * beams; }
};

class SearchByHand {
 public:
  explicit SearchByHand(const SearchSetup& setup)
      : tokens(setup.rows() * setup.capacity, 2),
        ancestors(tokens.size(), 0),
        position(setup.rows(), 0),
        last(setup.rows(), 2),
        scores(setup.rows(), -1e9F),
        log(setup.capacity * setup.rows() * 2 * ops::log_field_count, 0),
        setup_(setup) {
    for (std::int64_t row = 0; row < setup.rows(); row += setup.beams) scores[row] = 0;
  }

  void step(std::span<const float> logits) {
    const SearchByHand before = *this;
    for (std::int64_t search = 0; search < setup_.searches; ++search) {
      const std::int64_t first = search * setup_.beams, p = position[first];
      if (p >= setup_.capacity - 1) continue;
      float* entry = &log[(p * setup_.searches + search) * 2 * setup_.beams * ops::log_field_count];
      std::int64_t row = first;
      for (const Candidate& candidate : before.candidates(first, logits)) {
        *entry++ = static_cast<float>(candidate.score);
        *entry++ = static_cast<float>(candidate.logprob);
        *entry++ = static_cast<float>(candidate.row - first);
        *entry++ = static_cast<float>(candidate.token);
        if (row < first + setup_.beams && candidate.token != setup_.rules[ops::rule_end])
          extend(row++, candidate, before);
      }
    }
  }

  std::vector<std::int32_t> tokens, ancestors, position, last;
  std::vector<float> scores, log;

 private:
  struct Candidate {
    double score, logprob;
    std::int32_t row, token;
  };

  std::vector<std::int32_t> banned_tokens(std::int64_t row) const {
    const std::int32_t* text = &tokens[row * setup_.capacity];
    const std::int32_t length = position[row] + 1, n = setup_.rules[ops::rule_ngram];
    std::vector<std::int32_t> banned;
    for (std::int32_t start = 0; n > 0 && start + n <= length; ++start) {
      if (std::equal(text + start, text + start + n - 1, text + length - n + 1)) banned.push_back(text[start + n - 1]);
    }
    const std::int32_t limited = setup_.rules[ops::rule_run_limited];
    if (length >= 3 && std::count(text + length - 3, text + length, limited) == 3) banned.push_back(limited);
    if (length < setup_.rules[ops::rule_min_length]) banned.push_back(setup_.rules[ops::rule_end]);
    return banned;
  }

  std::vector<double> logprobs(std::int64_t row, std::span<const float> logits) const {
    std::vector<double> values(logits.begin(), logits.end());
    double total = 0;
    for (const double logit : values) total += std::exp(logit);
    for (double& value : values) value = std::isnan(total) ? -INFINITY : value - std::log(total);
    for (const std::int32_t token : banned_tokens(row)) values[token] = -INFINITY;

    std::int32_t forced =
        position[row] + 1 == setup_.rules[ops::rule_max_new] ? setup_.rules[ops::rule_forced_last] : -1;
    if (forced < 0 && position[row] == 0) forced = setup_.rules[ops::rule_forced_first];
    if (forced >= 0) {
      std::ranges::fill(values, -INFINITY);
      values[forced] = 0;
    }
    return values;
  }

  std::vector<Candidate> candidates(std::int64_t first, std::span<const float> logits) const {
    std::vector<Candidate> best;
    for (auto row = static_cast<std::int32_t>(first); row < first + setup_.beams; ++row) {
      std::int32_t token = 0;
      for (const double logprob : logprobs(row, logits.subspan(row * setup_.vocabulary, setup_.vocabulary))) {
        // Scores are f32, so two candidates of a beam that starts at -1e9 tie.
        const Candidate next{static_cast<float>(logprob + (setup_.beams > 1 ? scores[row] : 0)), logprob, row, token++};
        if (std::ssize(best) == 2 * setup_.beams && next.score <= best.back().score) continue;
        best.insert(std::ranges::find_if(best, [&](const Candidate& held) { return held.score < next.score; }), next);
        if (std::ssize(best) > 2 * setup_.beams) best.pop_back();
      }
    }
    return best;
  }

  void extend(std::int64_t row, const Candidate& candidate, const SearchByHand& before) {
    const std::int64_t p = position[row], to = row * setup_.capacity, from = candidate.row * setup_.capacity;
    std::copy_n(&before.tokens[from], p + 1, &tokens[to]);
    std::copy_n(&before.ancestors[from], p, &ancestors[to]);
    ancestors[to + p] = candidate.row;
    tokens[to + p + 1] = last[row] = candidate.token;
    scores[row] = static_cast<float>(candidate.score);
    ++position[row];
  }

  SearchSetup setup_;
};

}  // namespace pumice::test
