#include "models/florence2/search_settings.h"

namespace pumice::florence2 {
namespace {

/// What would change the tokens of transformers' `generate`, and is not applied.
constexpr UnsupportedKey ignored_search_keys[] = {
    {"suppress_tokens"},
    {"bad_words_ids"},
    {"min_new_tokens", "0"},
    {"repetition_penalty", "1"},
    {"begin_suppress_tokens"},
    {"constraints"},
    {"diversity_penalty", "0"},
    {"do_sample", "false"},  // The temperature, top_k and the like count only with it.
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

  for (const auto& [key, neutral] : ignored_search_keys) {
    if (const Setting setting = find(key); setting.differs_from(neutral)) notices.push_back(setting.ignored());
  }
  return search;
}

}  // namespace pumice::florence2
