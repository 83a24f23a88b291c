#include "models/florence2/config.h"

#include <cmath>

#include "core/check.h"
#include "core/platform/folder.h"
#include "formats/settings_file.h"
#include "models/florence2/search_settings.h"
#include "models/florence2/weight_names.h"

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

Config read_text_half(const Setting& text) {
  require_gelu(text);
  return {.text_width = text["d_model"].count(1024),
          .encoder = read_stack(text, "encoder"),
          .decoder = read_stack(text, "decoder"),
          .scale_embedding = text["scale_embedding"].flag(false)};
}

/// The tensors' names tell, since a config that was converted or saved again may hold both layouts' keys.
bool has_microsoft_layout(const std::string& folder, const Setting& vision) {
  try {
    return WeightNames(*open_weights(folder)).is_microsoft();
  } catch (const Error&) {  // A config can be read without its weights.
    return vision["dim_embed"] && !vision["embed_dim"];
  }
}

/// Microsoft's code obeys this setting, and transformers does not.
void check_feature_source(const Setting& source, bool is_microsoft, Config& config) {
  constexpr const char* mean_then_cells =
      R"(["spatial_avg_pool", "temporal_avg_pool"], ["spatial_avg_pool", "last_frame"])";
  if (!source.differs_from(mean_then_cells)) return;
  if (is_microsoft) source.reject(R"(should be ["spatial_avg_pool", "temporal_avg_pool"], the only one supported)");
  config.notices.push_back(source.ignored());
}

void read_channels(const Setting& setting, std::array<float, 3>& values) {
  if (!setting) return;
  const std::vector<Setting> items = setting.is_number() ? std::vector<Setting>(3, setting) : setting.items();
  if (items.size() != 3) setting.reject("should have 3 entries");
  for (int channel = 0; channel < 3; ++channel) values[channel] = static_cast<float>(items[channel].real(0));
}

/// One number, or an object.
Size read_size(const Setting& size, Size fallback) {
  const Setting side = size.is_number() ? size : size["shortest_edge"];
  return {(side ? side : size["width"]).count(fallback.width), (side ? side : size["height"]).count(fallback.height)};
}

/// Images are always stretched to one size, with Pillow's bicubic filter.
void read_resizing(const Setting& processor, Config& config) {
  const Setting size = processor["size"];
  config.image_size = read_size(size, config.image_size);
  const auto ignore_if = [&](bool changes_pixels, const char* key) {
    if (changes_pixels) config.notices.push_back(processor[key].ignored());
  };
  const auto changes_size = [&](const char* flag, const char* key, Size fallback) {
    return processor[flag].flag(false) && read_size(processor[key], fallback) != config.image_size;
  };
  constexpr Size clip_crop = {224, 224};
  ignore_if(processor["do_resize"].differs_from("true"), "do_resize");
  ignore_if(processor["resample"].differs_from("3"), "resample");
  ignore_if(changes_size("do_center_crop", "crop_size", clip_crop), "do_center_crop");
  ignore_if(changes_size("do_pad", "pad_size", config.image_size), "do_pad");
  // Every other form of it keeps an image's proportions.
  ignore_if(size && (size.is_number() || !size["width"] || !size["height"]), "size");
}

void read_normalisation(const Setting& processor, Config& config) {
  read_channels(processor["image_mean"], config.pixel_mean);
  read_channels(processor["image_std"], config.pixel_deviation);
  if (!processor["do_normalize"].flag(true)) {
    config.pixel_mean.fill(0);
    config.pixel_deviation.fill(1);
  }
  // (x factor - mean) / deviation = (x / 255 - mean / k) / (deviation / k), where k = 255 factor.
  const Setting factor = processor["rescale_factor"];
  const double k = 255 * (processor["do_rescale"].flag(true) ? factor.real(1.0 / 255) : 1);
  if (k < 1e-9 || k > 1e9) factor.reject("should be a positive number such as 1/255");
  for (auto* values : {&config.pixel_mean, &config.pixel_deviation}) {
    for (float& value : *values) value /= static_cast<float>(k);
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
  if (!platform::is_folder(folder)) {
    fail(ErrorKind::invalid_file, "{}: no such checkpoint folder", folder);
  }
  if (!platform::exists(folder + "/config.json") && platform::exists(folder + "/adapter_config.json")) {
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
  Config config = read_text_half(text);
  require_gelu(vision);
  config.stages = read_stages(vision);
  config.window = vision["window_size"].count(config.window);

  const bool is_microsoft = has_microsoft_layout(folder, vision);
  check_feature_source(vision["image_feature_source"], is_microsoft, config);
  const Setting generation = Setting::read_if_present(folder + "/generation_config.json");
  config.search = read_search(generation, text, is_microsoft, config.notices);

  const Setting processor = Setting::read_if_present(folder + "/processor_config.json");
  const Setting nested = processor["image_processor"];
  const Setting pixels = nested ? nested : Setting::read_if_present(folder + "/preprocessor_config.json");
  read_resizing(pixels, config);
  read_normalisation(pixels, config);
  config.banned_phrases = read_banned_phrases(processor);
  try {
    check_config(config);
  } catch (const Error& error) {
    fail(ErrorKind::invalid_file, "{}: {}", folder, error.what());
  }
  return config;
}

}  // namespace pumice::florence2
