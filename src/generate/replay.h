#pragma once

// The host's half of a search. The device picks the beams and logs its candidates; this follows the log, keeps the
// finished answers and says when to stop, as transformers' `generate` does.

#include <pumice/generate.h>

#include <span>

namespace pumice::generate {

class PUMICE_API Replay {
 public:
  /// The first `prefix` of the `max_steps` steps are forced.
  Replay(const SearchConfig& search, int prefix, int max_steps);

  /// Takes one step of `ops::select_tokens`'s log, [K, log_field_count], whose best score is not +inf.
  /// Throws if the rules leave no token, and no answer has ended.
  void advance(std::span<const float> candidates);
  int steps() const { return steps_; }
  int max_steps() const { return max_steps_; }
  bool done() const { return done_; }
  /// The tokens that no later step can change: the whole answer, once done.
  Sequence settled() const;

 private:
  /// Every beam is a path in one tree of tokens. A node comes after its parent.
  struct TokenNode {
    int parent;
    int token;
    float logprob;
  };
  struct Finished {
    float score;
    int node;
    bool truncated;
  };

  void finish(const Finished& answer);
  bool can_improve(float best_live_score) const;
  float penalised(float score, int steps) const;
  int common_ancestor() const;

  int prefix_, max_steps_, end_token_;
  bool forces_last_;
  EarlyStopping early_stopping_;
  double length_penalty_;
  std::vector<TokenNode> nodes_;
  std::vector<int> live_, next_live_;
  std::vector<Finished> finished_;  ///< Best first.
  int steps_ = 0;
  bool done_ = false;
};

}  // namespace pumice::generate
