#include "generate/replay.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "ops/decoding.h"

namespace pumice::generate {

Replay::Replay(const SearchConfig& search, int prefix, int max_steps)
    : prefix_(prefix),
      max_steps_(max_steps),
      end_token_(search.end_token),
      forces_last_(search.forced_last_token >= 0),
      early_stopping_(search.beams == 1 ? EarlyStopping::immediate : search.early_stopping),
      length_penalty_(search.length_penalty),
      nodes_{{-1, search.start_token, 0}},
      live_(search.beams, 0) {}

void Replay::advance(std::span<const float> candidates) {
  const std::size_t beams = live_.size(), count = ops::candidate_count(std::ssize(live_));
  PUMICE_ASSERT(!done_ && candidates.size() >= count * ops::log_field_count);
  const bool at_limit = ++steps_ == max_steps_;

  float best_live_score = -INFINITY;
  next_live_.clear();
  for (std::size_t rank = 0; rank < count && next_live_.size() < beams; ++rank) {
    const float* const entry = &candidates[rank * ops::log_field_count];
    if (!std::isfinite(entry[ops::log_score])) break;
    const int token = static_cast<int>(entry[ops::log_token]);
    const auto row = static_cast<std::size_t>(entry[ops::log_parent]);
    PUMICE_ASSERT(row < beams);
    const int node = static_cast<int>(nodes_.size());
    nodes_.push_back({live_[row], token, entry[ops::log_logprob]});

    const bool ends = token == end_token_ && steps_ > prefix_;
    if ((ends || at_limit) && rank < beams) {
      finish({penalised(entry[ops::log_score], steps_), node, at_limit && (!ends || forces_last_)});
    }
    if (!ends) {
      best_live_score = std::max(best_live_score, entry[ops::log_score]);
      next_live_.push_back(node);
    }
  }
  PUMICE_CHECK(!next_live_.empty() || !finished_.empty(), "the search settings ban every token at step {}", steps_);
  done_ = at_limit || next_live_.empty() || !can_improve(best_live_score);
  if (done_) return;
  // The device fills the missing rows with impossible candidates, which never become a parent.
  next_live_.resize(beams, next_live_.back());
  live_.swap(next_live_);
}

void Replay::finish(const Finished& answer) {
  const auto worse = [&](const Finished& other) { return other.score < answer.score; };
  finished_.insert(std::find_if(finished_.begin(), finished_.end(), worse), answer);
  if (finished_.size() > live_.size()) finished_.pop_back();
}

bool Replay::can_improve(float best_live_score) const {
  if (finished_.size() < live_.size()) return true;
  if (early_stopping_ == EarlyStopping::immediate) return false;
  const bool longer_is_better = early_stopping_ == EarlyStopping::never && length_penalty_ > 0;
  return penalised(best_live_score, longer_is_better ? max_steps_ : steps_) > finished_.back().score;
}

float Replay::penalised(float score, int steps) const {
  return score / static_cast<float>(std::pow(steps - prefix_, length_penalty_));
}

int Replay::common_ancestor() const {
  int common = finished_.empty() ? live_[0] : finished_[0].node;
  for (int node : live_) {
    while (node != common) {
      int& later = node > common ? node : common;
      later = nodes_[later].parent;
    }
  }
  return common;
}

Sequence Replay::settled() const {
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

}  // namespace pumice::generate
