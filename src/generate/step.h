#pragma once

// What `build_step` and `Generator` agree on. The tensors are those of `ops::select_tokens`.

#include <pumice/generate.h>

namespace pumice::generate {

/// The most steps that can run between two reads of the log.
inline constexpr int log_steps = 16;

namespace names {
inline constexpr const char* tokens = "search.tokens";
inline constexpr const char* position = "search.position";
inline constexpr const char* last = "search.last";
inline constexpr const char* key_lengths = "search.key_lengths";
inline constexpr const char* log = "search.log";
inline constexpr const char* rules = "search.rules";
inline constexpr const char* forced = "search.forced";
inline constexpr const char* suppressed = "search.suppressed";
inline constexpr const char* bad_words = "search.bad_words";
inline constexpr const char* key = "search.key";
}  // namespace names

/// What a compiled step has room for.
struct StepLimits {
  int slots, beams, capacity, vocabulary;
  int bad_words, bad_word_length;
  bool samples;
  bool has_f16;  ///< Whether the decoder computes in f16.
};

/// Throws if `build_step` did not make the graph.
StepLimits limits_of(const Graph& step);

}  // namespace pumice::generate
