#pragma once

#include <pumice/search.h>

#include <string>

namespace pumice::whisper {

/// What a checkpoint's tensors do not tell.
struct Config {
  int encoder_heads = 0, decoder_heads = 0;
  bool is_multilingual = true;
  std::string language = {};  ///< The one that a fine-tune names, if any.
  SearchConfig search = {};
};

/// From transformers' config.json and generation_config.json.
Config load_config(const std::string& folder);

}  // namespace pumice::whisper
