#include "generate/policy.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "core/check.h"
#include "ops/decoding.h"

namespace pumice::generate {
namespace {

void check_sampling(const Sampling& sampling) {
  PUMICE_CHECK(sampling.temperature >= 0 && std::isfinite(sampling.temperature),
               "temperature must be 0 or more, not {}", sampling.temperature);
  PUMICE_CHECK(sampling.top_k >= 0, "top_k must be 0 or more, not {}", sampling.top_k);
  PUMICE_CHECK(sampling.top_p >= 0 && sampling.top_p <= 1, "top_p must be from 0 to 1, not {}", sampling.top_p);
}

/// Returns how many steps the request may take.
int checked_steps(const Request& request, const StepLimits& limits) {
  const SearchConfig& search = request.search;
  check_search(search, limits.vocabulary);
  check_tokens("the prefix", request.prefix, limits.vocabulary);
  PUMICE_CHECK(request.key_length >= 1, "key_length must be at least 1, not {}", request.key_length);

  PUMICE_CHECK(search.beams <= limits.beams, "the request has {} beams, but StepOptions::search had {}", search.beams,
               limits.beams);
  PUMICE_CHECK(limits.samples || !samples(search), "the request samples, but StepOptions::search did not");
  const auto [words, length] = bad_word_room(search);
  PUMICE_CHECK(words <= limits.bad_words && length <= limits.bad_word_length,
               "the request has more or longer bad words than StepOptions::search had");

  const std::int64_t room = limits.capacity - std::ssize(request.prefix);
  const std::int64_t wanted = request.max_new_tokens.value_or(static_cast<int>(std::max<std::int64_t>(room, 1)));
  PUMICE_CHECK(wanted >= 1, "max_new_tokens must be at least 1, not {}", wanted);
  PUMICE_CHECK(wanted <= room, "a prefix of {} tokens and {} new ones pass the step's capacity of {}",
               request.prefix.size(), wanted, limits.capacity);
  return static_cast<int>(std::ssize(request.prefix) + wanted);
}

std::vector<std::int32_t> forced_tokens(const Request& request, int max_steps, int capacity) {
  std::vector<std::int32_t> forced(capacity, -1);
  forced[0] = request.search.forced_first_token;
  std::ranges::copy(request.prefix, forced.begin());
  if (request.search.forced_last_token >= 0) forced[max_steps - 1] = request.search.forced_last_token;
  return forced;
}

std::vector<std::uint8_t> suppress_flags(const SearchConfig& search, int vocabulary) {
  std::vector<std::uint8_t> flags;
  const auto set = [&](int token, ops::SuppressFlag flag) {
    flags.resize(vocabulary);
    flags[token] |= flag;
  };
  for (const int token : search.suppress_tokens) set(token, ops::suppress_always);
  for (const int token : search.begin_suppress_tokens) set(token, ops::suppress_at_begin);
  for (const std::vector<int>& word : search.bad_words) {
    // As in transformers, the end token is never a bad word.
    if (word.size() == 1 && word[0] != search.end_token) set(word[0], ops::suppress_always);
  }
  return flags;
}

std::vector<std::int32_t> reversed_bad_words(const SearchConfig& search, int length) {
  std::vector<std::int32_t> table;
  for (const std::vector<int>& word : search.bad_words) {
    if (word.size() == 1) continue;
    table.insert(table.end(), word.rbegin(), word.rend());
    table.insert(table.end(), length - word.size(), -1);
  }
  return table;
}

std::vector<std::int32_t> key_of(const std::optional<std::uint64_t>& seed) {
  if (seed) return {static_cast<std::int32_t>(*seed), static_cast<std::int32_t>(*seed >> 32)};
  std::random_device random;
  return {static_cast<std::int32_t>(random()), static_cast<std::int32_t>(random())};
}

/// Far from the ends of f32, where a GPU may flush a number or its reciprocal to 0.
double normal_float(double x) { return std::clamp(x, 1e-20, 1e20); }

}  // namespace

void check_tokens(const char* what, const std::vector<int>& tokens, int vocabulary) {
  for (const int token : tokens) {
    PUMICE_CHECK(token >= 0 && token < vocabulary, "{} has token {}, which is not among this model's {}", what, token,
                 vocabulary);
  }
}

void check_search(const SearchConfig& search, int vocabulary) {
  const int most_beams = std::clamp(vocabulary / 2, 1, max_beams);
  PUMICE_CHECK(search.beams >= 1 && search.beams <= most_beams, "beams must be from 1 to {}, not {}", most_beams,
               search.beams);
  PUMICE_CHECK(search.no_repeat >= 0, "no_repeat must be 0 or more, not {}", search.no_repeat);
  PUMICE_CHECK(search.min_new_tokens >= 0, "min_new_tokens must be 0 or more, not {}", search.min_new_tokens);
  PUMICE_CHECK(search.repetition_penalty > 0 && std::isfinite(search.repetition_penalty),
               "repetition_penalty must be above 0, not {}", search.repetition_penalty);
  PUMICE_CHECK(std::isfinite(search.length_penalty), "length_penalty is {}", search.length_penalty);
  if (search.sampling) check_sampling(*search.sampling);
  PUMICE_CHECK(search.beams == 1 || !samples(search), "sampling takes one beam, not {}", search.beams);

  const auto if_any = [](int token) { return token == -1 ? std::vector<int>() : std::vector{token}; };
  check_tokens("start_token", {search.start_token}, vocabulary);
  check_tokens("end_token", if_any(search.end_token), vocabulary);
  check_tokens("forced_first_token", if_any(search.forced_first_token), vocabulary);
  check_tokens("forced_last_token", if_any(search.forced_last_token), vocabulary);
  check_tokens("suppress_tokens", search.suppress_tokens, vocabulary);
  check_tokens("begin_suppress_tokens", search.begin_suppress_tokens, vocabulary);
  for (const std::vector<int>& word : search.bad_words) {
    PUMICE_CHECK(!word.empty(), "a bad word has no tokens");
    check_tokens("a bad word", word, vocabulary);
  }
}

BadWordRoom bad_word_room(const SearchConfig& search) {
  BadWordRoom room;
  for (const std::vector<int>& word : search.bad_words) {
    if (word.size() > 1) room = {room.count + 1, std::max(room.length, static_cast<int>(word.size()))};
  }
  return room;
}

RequestPolicy::RequestPolicy(const Request& request, const StepLimits& limits)
    : max_steps(checked_steps(request, limits)),
      rules(ops::search_rule_count),
      forced(forced_tokens(request, max_steps, limits.capacity)),
      bad_words(reversed_bad_words(request.search, limits.bad_word_length)),
      suppressed(suppress_flags(request.search, limits.vocabulary)) {
  const SearchConfig& search = request.search;
  const auto prefix = static_cast<double>(request.prefix.size());
  const auto set = [&](ops::SearchRule rule, double value) { rules[rule] = static_cast<float>(value); };
  set(ops::rule_start, search.start_token);
  set(ops::rule_end, search.end_token);
  set(ops::rule_prefix, prefix);
  set(ops::rule_min_steps,
      std::min<double>(std::max(search.min_length - 1.0, prefix + search.min_new_tokens), max_steps));
  set(ops::rule_max_steps, max_steps);
  set(ops::rule_beams, search.beams);
  set(ops::rule_ngram, search.no_repeat > max_steps ? 0 : search.no_repeat);
  set(ops::rule_penalty, normal_float(search.repetition_penalty));
  set(ops::rule_suppresses, suppressed.empty() ? 0 : 1);
  set(ops::rule_begin, request.prefix.empty() && search.forced_first_token >= 0 ? 1 : prefix);
  set(ops::rule_bad_words, bad_word_room(search).count);
  if (!samples(search)) return;
  set(ops::rule_temperature, normal_float(search.sampling->temperature));
  set(ops::rule_top_k, search.sampling->top_k);
  set(ops::rule_top_p, normal_float(search.sampling->top_p));
  key = key_of(request.seed);
}

}  // namespace pumice::generate
