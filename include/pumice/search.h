#pragma once

namespace pumice {

/// When a beam search that holds as many finished answers as beams stops.
enum class EarlyStopping {
  heuristic,  ///< When no live beam beats the worst of them at its present length: transformers' `False`.
  immediate,  ///< At once: `True`.
  never,      ///< When no live beam could beat the worst of them at any length: "never".
};

/// A checkpoint's search settings. A token of -1 is none.
struct SearchConfig {
  int beams = 1;
  int no_repeat = 0;  ///< The size of the n-grams that may not repeat; 0 for no ban.
  EarlyStopping early_stopping = EarlyStopping::heuristic;
  double length_penalty = 1;
  int min_length = 0;  ///< In tokens, the start token included.
  int start_token = 2;
  int begin_token = 0;
  int end_token = 2;
  int forced_first_token = -1;
  int forced_last_token = -1;
  bool operator==(const SearchConfig&) const = default;
};

}  // namespace pumice
