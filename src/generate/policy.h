#pragma once

// From a request's settings to the tables by which the device applies them.

#include "generate/step.h"

namespace pumice::generate {

inline constexpr int max_beams = 64;

/// Throws for a setting that is wrong for any step with this vocabulary.
PUMICE_API void check_search(const SearchConfig& search, int vocabulary);
/// Throws "`what` has token N, ...".
PUMICE_API void check_tokens(const char* what, const std::vector<int>& tokens, int vocabulary);

inline bool samples(const SearchConfig& search) { return search.sampling && search.sampling->temperature > 0; }

/// Of the bad words that have several tokens. The others are suppressed tokens.
struct BadWordRoom {
  int count = 0;
  int length = 0;
};
BadWordRoom bad_word_room(const SearchConfig& search);

/// One slot's rows of `ops::SearchPolicy`. A table that the rules do not read is empty.
struct RequestPolicy {
  /// Throws if the request is wrong, or asks for more than the step has room for.
  RequestPolicy(const Request& request, const StepLimits& limits);

  int max_steps;
  std::vector<float> rules;
  std::vector<std::int32_t> forced, bad_words, key;
  std::vector<std::uint8_t> suppressed;
};

}  // namespace pumice::generate
