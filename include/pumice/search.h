#pragma once

// What <pumice/generate.h> and the models that are built on it share.

#include <cstdint>
#include <exception>
#include <optional>
#include <utility>
#include <vector>

namespace pumice {

/// When a beam search that holds as many finished answers as beams stops.
enum class EarlyStopping {
  heuristic,  ///< When no live beam beats the worst of them at its present length: transformers' `False`.
  immediate,  ///< At once: `True`.
  never,      ///< When no live beam could beat the worst of them at any length: "never".
};

/// Draws each token from the softmax of the logits. The three apply in this order, as in transformers.
struct Sampling {
  double temperature = 1;  ///< Divides the logits. 0 takes the likeliest token.
  int top_k = 0;           ///< Keeps this many of the likeliest tokens; 0 for all.
  double top_p = 1;        ///< Keeps the fewest of those whose probabilities add up to this.
  bool operator==(const Sampling&) const = default;
};

/// A checkpoint's search settings, which mean what transformers' do. A token of -1 is none.
struct SearchConfig {
  int beams = 1;
  int no_repeat = 0;  ///< The size of the n-grams that may not repeat; 0 for no ban.
  EarlyStopping early_stopping = EarlyStopping::heuristic;
  double length_penalty = 1;
  int min_length = 0;  ///< In tokens, the start token included.
  int start_token = 2;
  int begin_token = 0;  ///< <s>. Only a model's own code reads it.
  int end_token = 2;
  int forced_first_token = -1;
  int forced_last_token = -1;
  int min_new_tokens = 0;
  double repetition_penalty = 1;                 ///< Above 1, a token that has occurred is less likely.
  std::vector<int> suppress_tokens = {};         ///< Never chosen.
  std::vector<int> begin_suppress_tokens = {};   ///< Not chosen as the first token that is not forced.
  std::vector<std::vector<int>> bad_words = {};  ///< Sequences of tokens that are never completed.
  std::optional<Sampling> sampling = {};         ///< Needs one beam.
  bool operator==(const SearchConfig&) const = default;
};

/// How one request of a batch ended: with an answer, or with an error that harmed no other request.
template <class Answer>
class Outcome {
 public:
  Outcome(std::int64_t id, Answer answer) : id_(id), answer_(std::move(answer)) {}
  Outcome(std::int64_t id, std::exception_ptr error) : id_(id), error_(std::move(error)) {}

  /// What `add` returned for the request.
  std::int64_t id() const { return id_; }
  /// The answer. Throws the error, if there was one.
  Answer& get() {
    if (error_) std::rethrow_exception(error_);
    return answer_;
  }

 private:
  std::int64_t id_;
  Answer answer_ = {};
  std::exception_ptr error_ = {};
};

}  // namespace pumice
