#include "models/florence2/config.h"

#include <cmath>
#include <filesystem>

#include "core/check.h"
#include "models/florence2/settings_file.h"

// A key that is left out has the default of transformers' config classes, which save only what differs.

namespace pumice::florence2 {
namespace {

std::vector<std::string> default_banned_phrases() {
  return {"I",        "me",         "mine",    "myself",    "you",        "your",        "yours",
          "yourself", "yourselves", "he",      "him",       "his",        "himself",     "she",
          "her",      "hers",       "herself", "it",        "its",        "itself",      "we",
          "us",       "our",        "ours",    "ourselves", "they",       "them",        "their",
          "theirs",   "themselves", "one",     "oneself",   "this",       "that",        "these",
          "those",    "who",        "whom",    "whose",     "which",      "what",        "all",
          "another",  "any",        "anybody", "anyone",    "anything",   "each",        "everybody",
          "everyone", "everything", "few",     "many",      "nobody",     "none",        "several",
          "some",     "somebody",   "someone", "something", "each other", "one another", "the image",
          "image",    "images",     "the",     "a",         "an",         "a group",     "other objects",
          "lots",     "a set"};
}

void require_gelu(const Setting& section) {
  const Setting activation = section["activation_function"];
  if (activation.text("gelu") != "gelu") activation.reject("should be \"gelu\", the only one supported");
}

std::vector<VisionStage> read_stages(const Setting& vision) {
  std::vector<VisionStage> stages = {{128, 1, 4, 4, 7, 4, 3, false},
                                     {256, 1, 8, 8, 3, 2, 1, true},
                                     {512, 9, 16, 16, 3, 2, 1, true},
                                     {1024, 1, 32, 32, 3, 2, 1, true}};
  const Setting widths = vision["dim_embed"].otherwise(vision["embed_dim"]);
  if (widths) stages.resize(widths.items().size());
  if (stages.empty()) widths.reject("is empty");
  const auto entries = [&](const Setting& list) {
    std::vector<Setting> items = list.items();
    if (list && items.size() != stages.size()) list.reject(fmt::format("should have {} entries", stages.size()));
    items.resize(stages.size());
    return items;
  };
  const auto read = [&](const Setting& list, int VisionStage::*field) {
    const std::vector<Setting> items = entries(list);
    for (std::size_t i = 0; i < stages.size(); ++i) stages[i].*field = items[i].count(stages[i].*field);
  };
  read(widths, &VisionStage::width);
  read(vision["depths"], &VisionStage::depth);
  read(vision["num_heads"], &VisionStage::heads);
  read(vision["num_groups"], &VisionStage::groups);
  read(vision["patch_size"], &VisionStage::kernel);
  read(vision["patch_stride"], &VisionStage::stride);
  read(vision["patch_padding"], &VisionStage::padding);
  const std::vector<Setting> norms = entries(vision["patch_prenorm"]);
  for (std::size_t i = 0; i < stages.size(); ++i) stages[i].norm_first = norms[i].flag(stages[i].norm_first);
  return stages;
}

TextStack read_stack(const Setting& text, const std::string& name) {
  return {text[name + "_layers"].count(12), text[name + "_attention_heads"].count(16),
          text[name + "_ffn_dim"].count(4096)};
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

/// Key by key: Microsoft's generation_config.json lacks the n-gram ban, which its text_config has.
SearchConfig read_search(const Setting& generation, const Setting& text) {
  const auto find = [&](const char* key) { return generation[key].otherwise(text[key]); };
  SearchConfig search;
  search.beams = find("num_beams").count(search.beams);
  search.no_repeat = find("no_repeat_ngram_size").count(search.no_repeat);
  search.early_stopping = read_early_stopping(find("early_stopping"));
  search.length_penalty = find("length_penalty").real(search.length_penalty);
  search.min_length = find("min_length").count(search.min_length);
  search.start_token = read_token(find("decoder_start_token_id"), search.start_token);
  search.begin_token = read_token(find("bos_token_id"), search.begin_token);
  search.end_token = read_token(find("eos_token_id"), search.end_token);
  search.forced_first_token = read_token(find("forced_bos_token_id"), search.forced_first_token);
  search.forced_last_token = read_token(find("forced_eos_token_id"), search.forced_last_token);
  return search;
}

Config read_text_half(const std::string& folder, const Setting& text) {
  require_gelu(text);
  return {.text_width = text["d_model"].count(1024),
          .encoder = read_stack(text, "encoder"),
          .decoder = read_stack(text, "decoder"),
          .scale_embedding = text["scale_embedding"].flag(false),
          .search = read_search(Setting::read_if_present(folder + "/generation_config.json"), text)};
}

void read_channels(const Setting& setting, std::array<float, 3>& values) {
  if (!setting) return;
  const std::vector<Setting> items = setting.is_number() ? std::vector<Setting>(3, setting) : setting.items();
  if (items.size() != 3) setting.reject("should have 3 entries");
  for (int channel = 0; channel < 3; ++channel) values[channel] = static_cast<float>(items[channel].real(0));
}

void read_pixels(const Setting& processor, Config& config) {
  const Setting size = processor["size"];
  const Setting side = size.is_number() ? size : size["shortest_edge"];
  config.image_size = {(side ? side : size["width"]).count(config.image_size.width),
                       (side ? side : size["height"]).count(config.image_size.height)};
  read_channels(processor["image_mean"], config.pixel_mean);
  read_channels(processor["image_std"], config.pixel_deviation);
  if (!processor["do_normalize"].flag(true)) {
    config.pixel_mean.fill(0);
    config.pixel_deviation.fill(1);
  }
}

std::vector<std::string> read_banned_phrases(const Setting& processor) {
  const Setting list = processor["post_processor_config"]["phrase_grounding"]["banned_grounding_tokens"];
  if (!list) return default_banned_phrases();
  std::vector<std::string> phrases;
  for (const Setting& item : list.items()) phrases.push_back(item.text(""));
  return phrases;
}

Setting read_main_config(const std::string& folder) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(folder, ignored)) {
    fail(ErrorKind::invalid_file, "{}: no such checkpoint folder", folder);
  }
  if (!std::filesystem::exists(folder + "/config.json", ignored) &&
      std::filesystem::exists(folder + "/adapter_config.json", ignored)) {
    fail(ErrorKind::invalid_file, "{} holds a LoRA adapter: give it as that, with its base checkpoint", folder);
  }
  return Setting::read(folder + "/config.json");
}

void check_heads(const char* what, int width, int heads) {
  PUMICE_CHECK(width > 0 && heads > 0 && width % heads == 0, "config: a width of {} cannot be split into {} {}", width,
               heads, what);
}

}  // namespace

void check_config(const Config& config) {
  for (const VisionStage& stage : config.stages) {
    check_heads("vision heads", stage.width, stage.heads);
    check_heads("channel groups", stage.width, stage.groups);
    PUMICE_CHECK(stage.kernel > 0 && stage.stride > 0 && stage.padding >= 0 && stage.padding < stage.kernel,
                 "config: a vision stage has kernel {}, stride {} and padding {}", stage.kernel, stage.stride,
                 stage.padding);
  }
  PUMICE_CHECK(config.window > 0 && config.window <= 1024, "config: the window size is {}", config.window);
  for (const TextStack& stack : {config.encoder, config.decoder}) {
    check_heads("text heads", config.text_width, stack.heads);
    PUMICE_CHECK(stack.layers > 0 && stack.ffn_width > 0, "config: a text stack has {} layers and an FFN width of {}",
                 stack.layers, stack.ffn_width);
  }
  for (const float deviation : config.pixel_deviation) {
    PUMICE_CHECK(std::isnormal(deviation), "config: the pixels' deviation is {}", deviation);
  }
}

Config load_config(const std::string& folder) {
  const Setting root = read_main_config(folder);
  const Setting text = root["text_config"], vision = root["vision_config"];
  for (const Setting& half : {text, vision}) {
    if (!half) half.reject("is missing, so this is not a Florence-2 checkpoint");
  }
  Config config = read_text_half(folder, text);
  require_gelu(vision);
  config.stages = read_stages(vision);
  config.window = vision["window_size"].count(config.window);

  const Setting processor = Setting::read_if_present(folder + "/processor_config.json");
  const Setting nested = processor["image_processor"];
  read_pixels(nested ? nested : Setting::read_if_present(folder + "/preprocessor_config.json"), config);
  config.banned_phrases = read_banned_phrases(processor);
  try {
    check_config(config);
  } catch (const Error& error) {
    fail(ErrorKind::invalid_file, "{}: {}", folder, error.what());
  }
  return config;
}

}  // namespace pumice::florence2
