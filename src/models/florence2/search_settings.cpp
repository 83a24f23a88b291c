#include "models/florence2/search_settings.h"

#include <span>

namespace pumice::florence2 {
namespace {

/// What would change the tokens of transformers' `generate`, and is not applied.
constexpr UnsupportedKey ignored_search_keys[] = {
    {"constraints"},
    {"diversity_penalty", "0"},
    {"dola_layers"},
    {"encoder_no_repeat_ngram_size", "0"},
    {"encoder_repetition_penalty", "1"},
    {"exponential_decay_length_penalty"},
    {"force_words_ids"},
    {"forced_decoder_ids"},
    {"guidance_scale", "1"},
    {"max_length", "20, 1024, 1025"},  // transformers 4 writes its default of 20 into every config.
    {"max_new_tokens", "1024"},
    {"max_time"},
    {"num_beam_groups", "1"},
    {"num_return_sequences", "1"},
    {"penalty_alpha", "0"},
    {"renormalize_logits", "false"},
    {"sequence_bias"},
    {"stop_strings"},
    {"token_healing", "false"},
    {"watermarking_config"},
};

/// The same, for a checkpoint that samples.
constexpr UnsupportedKey ignored_sampling_keys[] = {
    {"epsilon_cutoff", "0"}, {"eta_cutoff", "0"}, {"min_p", "0"}, {"num_beams", "1"}, {"top_h"}, {"typical_p", "1"},
};

std::vector<int> read_tokens(const Setting& list) {
  std::vector<int> tokens;
  for (const Setting& token : list.items()) tokens.push_back(token.count(0));
  return tokens;
}

double read_positive(const Setting& setting) {
  if (setting.real(1) <= 0) setting.reject("should be above 0");
  return setting.real(1);
}

Sampling read_sampling(const Setting& temperature, const Setting& top_k, const Setting& top_p) {
  constexpr int transformers_top_k = 50;
  if (top_p.real(1) < 0 || top_p.real(1) > 1) top_p.reject("should be from 0 to 1");
  return {read_positive(temperature), top_k.count(transformers_top_k), top_p.real(1)};
}

int read_token(const Setting& setting, int fallback) {
  if (!setting.is_list()) return setting.count(fallback);
  if (setting.items().size() != 1) setting.reject("should be one token");
  return setting.items()[0].count(fallback);
}

EarlyStopping read_early_stopping(const Setting& setting) {
  if (setting.is_text() && setting.text("") == "never") return EarlyStopping::never;
  return setting.flag(false) ? EarlyStopping::immediate : EarlyStopping::heuristic;
}

}  // namespace

SearchConfig read_search(const Setting& generation, const Setting& text, bool is_microsoft,
                         std::vector<std::string>& notices) {
  // Microsoft's code never reads generation_config.json, so fine-tunes carry stale values there unnoticed.
  const auto find = [&](const char* key) {
    return is_microsoft ? text[key].otherwise(generation[key]) : generation[key].otherwise(text[key]);
  };
  // Its config class has our defaults for these, so leaving one out is no gap for that file to fill.
  const auto find_marker = [&](const char* key) { return is_microsoft ? text[key] : find(key); };

  SearchConfig search;
  search.beams = find("num_beams").count(search.beams);
  search.no_repeat = find("no_repeat_ngram_size").count(search.no_repeat);
  search.early_stopping = read_early_stopping(find("early_stopping"));
  search.length_penalty = find("length_penalty").real(search.length_penalty);
  search.min_length = find("min_length").count(search.min_length);
  search.start_token = read_token(find_marker("decoder_start_token_id"), search.start_token);
  search.begin_token = read_token(find_marker("bos_token_id"), search.begin_token);
  search.end_token = read_token(find_marker("eos_token_id"), search.end_token);
  search.forced_first_token = read_token(find("forced_bos_token_id"), search.forced_first_token);
  search.forced_last_token = read_token(find("forced_eos_token_id"), search.forced_last_token);
  if (const Setting min_new_tokens = find("min_new_tokens")) {
    search.min_new_tokens = min_new_tokens.count(0);
    search.min_length = 0;  // transformers lets it replace `min_length`.
  }
  search.repetition_penalty = read_positive(find("repetition_penalty"));
  search.suppress_tokens = read_tokens(find("suppress_tokens"));
  search.begin_suppress_tokens = read_tokens(find("begin_suppress_tokens"));
  for (const Setting& word : find("bad_words_ids").items()) {
    if (search.bad_words.emplace_back(read_tokens(word)).empty()) word.reject("should have a token");
  }

  const auto name_ignored = [&](std::span<const UnsupportedKey> keys) {
    for (const auto& [key, neutral] : keys) {
      if (const Setting setting = find(key); setting.differs_from(neutral)) notices.push_back(setting.ignored());
    }
  };
  name_ignored(ignored_search_keys);
  if (find("do_sample").flag(false)) {
    search.sampling = read_sampling(find("temperature"), find("top_k"), find("top_p"));
    search.beams = 1;
    name_ignored(ignored_sampling_keys);
  }
  return search;
}

SearchConfig with_run_limit(SearchConfig search) {
  search.bad_words.emplace_back(4, search.begin_token);
  return search;
}

SearchConfig search_for(SearchConfig search, const Request& request, int vocabulary_size) {
  if (request.temperature || request.top_k || request.top_p) {
    const Sampling usual = search.sampling.value_or(Sampling());
    search.sampling = {request.temperature.value_or(usual.temperature), request.top_k.value_or(usual.top_k),
                       request.top_p.value_or(usual.top_p)};
    search.beams = 1;
  } else if (request.beams.value_or(1) > 1) {
    search.sampling.reset();
  }
  search.beams = request.beams.value_or(search.beams);
  search.no_repeat = request.no_repeat.value_or(search.no_repeat);
  search.repetition_penalty = request.repetition_penalty.value_or(search.repetition_penalty);
  // As in transformers, there is no harm in suppressing a token that does not exist.
  for (std::vector<int>* tokens : {&search.suppress_tokens, &search.begin_suppress_tokens}) {
    std::erase_if(*tokens, [&](int token) { return token >= vocabulary_size; });
  }
  return search.no_repeat == 0 ? with_run_limit(std::move(search)) : search;
}

}  // namespace pumice::florence2
