#pragma once

// The host's half of a search. The device picks the beams and logs its candidates; this follows the log, keeps the
// finished answers and says when to stop, as transformers' `generate` does.

#include <pumice/export.h>
#include <pumice/search.h>

#include <span>
#include <vector>

namespace pumice::text {

struct SearchSettings {
  SearchConfig config;
  int max_tokens = 0;  ///< Not counting the start token.
  bool operator==(const SearchSettings&) const = default;
};

struct Sequence {
  std::vector<int> tokens;      ///< From the start token on.
  std::vector<float> logprobs;  ///< One for each token; 0 for the start token and forced ones.
  bool truncated = false;
};

class PUMICE_API SearchReplay {
 public:
  explicit SearchReplay(const SearchSettings& settings);

  /// Takes one step's entry of `ops::search_step`'s log: [2 beams, log_field_count].
  void advance(std::span<const float> candidates);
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
  float penalised(float score, int length) const;
  int common_ancestor() const;

  SearchSettings settings_;
  std::vector<TokenNode> nodes_;
  std::vector<int> live_, next_live_;
  std::vector<Finished> finished_;  ///< Best first.
  int length_ = 0;
  bool done_ = false;
};

}  // namespace pumice::text
