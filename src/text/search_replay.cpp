#include "text/search_replay.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "ops/decoding.h"

namespace pumice::text {

SearchReplay::SearchReplay(const SearchSettings& settings)
    : settings_(settings), nodes_{{-1, settings.config.start_token, 0}}, live_(settings.config.beams, 0) {}

void SearchReplay::advance(std::span<const float> candidates) {
  const SearchConfig& config = settings_.config;
  const std::size_t beams = live_.size();
  PUMICE_ASSERT(!done_ && candidates.size() == 2 * beams * ops::log_field_count);
  const bool at_limit = ++length_ == settings_.max_tokens;
  if (!std::isfinite(candidates[ops::log_score])) {
    fail(ErrorKind::unsupported, "no token has a finite score at step {}: the weights hold NaN, or need precision f32",
         length_);
  }

  float best_live_score = -INFINITY;
  next_live_.clear();
  for (std::size_t rank = 0; rank < 2 * beams && next_live_.size() < beams; ++rank) {
    const float* const entry = &candidates[rank * ops::log_field_count];
    const int token = static_cast<int>(entry[ops::log_token]);
    const auto row = static_cast<std::size_t>(entry[ops::log_parent]);
    PUMICE_ASSERT(row < beams);
    const int node = static_cast<int>(nodes_.size());
    nodes_.push_back({live_[row], token, entry[ops::log_logprob]});

    const bool ends = token == config.end_token;
    if ((ends || at_limit) && rank < beams) {
      const bool truncated = at_limit && (!ends || config.forced_last_token >= 0);
      finish({penalised(entry[ops::log_score], length_), node, truncated});
    }
    if (!ends) {
      best_live_score = std::max(best_live_score, entry[ops::log_score]);
      next_live_.push_back(node);
    }
  }
  // Rows are short only where impossible candidates stood in; those never become a finite candidate's parent.
  next_live_.resize(beams, next_live_.empty() ? 0 : next_live_.back());
  live_.swap(next_live_);
  done_ = at_limit || !can_improve(best_live_score);
}

void SearchReplay::finish(const Finished& answer) {
  const auto worse = [&](const Finished& other) { return other.score < answer.score; };
  finished_.insert(std::find_if(finished_.begin(), finished_.end(), worse), answer);
  if (finished_.size() > live_.size()) finished_.pop_back();
}

bool SearchReplay::can_improve(float best_live_score) const {
  const SearchConfig& config = settings_.config;
  if (finished_.size() < live_.size()) return true;
  if (config.beams == 1 || config.early_stopping == EarlyStopping::immediate) return false;
  const bool longer_is_better = config.early_stopping == EarlyStopping::never && config.length_penalty > 0;
  return penalised(best_live_score, longer_is_better ? settings_.max_tokens : length_) > finished_.back().score;
}

float SearchReplay::penalised(float score, int length) const {
  return score / static_cast<float>(std::pow(length, settings_.config.length_penalty));
}

int SearchReplay::common_ancestor() const {
  int common = finished_.empty() ? live_[0] : finished_[0].node;
  for (int node : live_) {
    while (node != common) {
      int& later = node > common ? node : common;
      later = nodes_[later].parent;
    }
  }
  return common;
}

Sequence SearchReplay::settled() const {
  Sequence sequence;
  sequence.truncated = done_ && finished_[0].truncated;
  for (int node = done_ ? finished_[0].node : common_ancestor(); node >= 0; node = nodes_[node].parent) {
    sequence.tokens.push_back(nodes_[node].token);
    sequence.logprobs.push_back(nodes_[node].logprob);
  }
  std::reverse(sequence.tokens.begin(), sequence.tokens.end());
  std::reverse(sequence.logprobs.begin(), sequence.logprobs.end());
  return sequence;
}

}  // namespace pumice::text
