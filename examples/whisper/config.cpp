#include "whisper/config.h"

#include <pumice/error.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

namespace pumice::whisper {
namespace {

/// Calls `read` with the file's settings, less those that are null.
template <class Read>
void read_settings(const std::string& path, Read read) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error(ErrorKind::invalid_file, path + ": cannot be opened");
  try {
    using Json = nlohmann::json;
    read(Json::parse(file, [](int, Json::parse_event_t, const Json& value) { return !value.is_null(); }));
  } catch (const std::exception& error) {
    throw Error(ErrorKind::invalid_file, path + ": " + error.what());
  }
}

SearchConfig search_of(const nlohmann::json& settings) {
  return {.no_repeat = settings.value("no_repeat_ngram_size", 0),
          .length_penalty = settings.value("length_penalty", 1.0),
          .start_token = settings.at("decoder_start_token_id"),
          .end_token = settings.at("eos_token_id"),
          .min_new_tokens = settings.value("min_new_tokens", 0),
          .repetition_penalty = settings.value("repetition_penalty", 1.0),
          .suppress_tokens = settings.value("suppress_tokens", std::vector<int>()),
          .begin_suppress_tokens = settings.value("begin_suppress_tokens", std::vector<int>()),
          .bad_words = settings.value("bad_words_ids", std::vector<std::vector<int>>())};
}

}  // namespace

Config load_config(const std::string& folder) {
  constexpr int english_only_tokens = 51864;
  Config config;
  read_settings(folder + "/config.json", [&](const nlohmann::json& model) {
    if (model.value("model_type", "") != "whisper") throw std::runtime_error("model_type is not \"whisper\"");
    if (model.value("activation_function", "gelu") != "gelu") throw std::runtime_error("the activation is not GELU");
    config = {.encoder_heads = model.at("encoder_attention_heads"),
              .decoder_heads = model.at("decoder_attention_heads"),
              .is_multilingual = model.at("vocab_size") != english_only_tokens,
              .search = search_of(model)};
  });
  if (const std::string path = folder + "/generation_config.json"; std::filesystem::exists(path)) {
    read_settings(path, [&](const nlohmann::json& generation) {
      config.search = search_of(generation);
      config.language = generation.value("language", "");
    });
  }
  return config;
}

}  // namespace pumice::whisper
