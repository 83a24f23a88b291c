#include "models/florence2/finetune/adapter_layout.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/platform/file.h"
#include "formats/json.h"
#include "models/florence2/finetune/loss_graph.h"
#include "models/florence2/vocabulary.h"
#include "models/florence2/weight_names.h"

namespace pumice::florence2::finetuning {
namespace {

constexpr std::int64_t factor_alignment = 64;

/// The layer's path in the checkpoint's own layout.
std::string module_name(const WeightNames& names, const std::string& path) {
  const std::string weight = names.stored(path + ".weight");
  return weight.substr(0, weight.rfind('.'));
}

bool is_text_layer(const std::string& path) { return path.starts_with("language_model.") || path == "lm_head"; }

bool is_named_by(const std::string& target, const WeightNames& names, const std::string& path) {
  if (target == "text") return is_text_layer(path);
  if (target == "all") return is_text_layer(path) || path.starts_with("vision_tower.");
  const auto ends_in_target = [&](const std::string& name) { return ("." + name).ends_with("." + target); };
  return ends_in_target(path) || ends_in_target(module_name(names, path));
}

}  // namespace

AdapterLayout::AdapterLayout(const Config& config, const WeightSource& weights, const FinetuneOptions& options)
    : scale(options.alpha / (options.rslora ? std::sqrt(options.rank) : options.rank)) {
  const WeightNames names(weights);
  const std::map<std::string, Shape> all =
      linear_layers(config, weights, options.image_size.value_or(config.image_size));
  std::istringstream list(options.targets + ",");
  for (std::string word; std::getline(list, word, ',');) {
    bool is_found = false;
    for (const auto& [path, shape] : all) {
      if (!is_named_by(trimmed(word), names, path)) continue;
      layers[path] = {{options.rank, shape[1]}, {shape[0], options.rank}};
      is_found = true;
    }
    PUMICE_CHECK(is_found,
                 "--targets: no linear layer is named '{}'; give text, all, or names such as q_proj, k_proj, v_proj, "
                 "out_proj, fc1, fc2, lm_head and qkv",
                 word);
  }
  for (auto& [path, factors] : layers) {
    factors.a_start = size;
    factors.b_start = size + round_up(element_count(factors.a), factor_alignment);
    size = factors.b_start + round_up(element_count(factors.b), factor_alignment);
    changes_vision = changes_vision || !is_text_layer(path);
  }
}

Tensor AdapterLayout::initial(std::mt19937& random) const {
  Tensor all(DType::f32, {size});
  for (const auto& [path, factors] : layers) {
    const double bound = 1 / std::sqrt(static_cast<double>(factors.a[1]));
    // The standard's distributions differ between its libraries.
    for (float& entry : all.mutable_values<float>().subspan(factors.a_start, element_count(factors.a))) {
      entry = static_cast<float>((static_cast<double>(random()) * 0x1p-31 - 1) * bound);
    }
  }
  return all;
}

void save_adapter(const AdapterLayout& layout, const Tensor& factors, const WeightSource& weights,
                  const std::string& base_name, const FinetuneOptions& options) {
  const WeightNames names(weights);
  NamedTensors tensors;
  std::vector<std::string> modules;
  for (const auto& [path, layer] : layout.layers) {
    const std::string key = "base_model.model." + modules.emplace_back(module_name(names, path));
    tensors.set(key + ".lora_A.weight", Tensor::wrap({DType::f32, layer.a}, &factors.values<float>()[layer.a_start]));
    tensors.set(key + ".lora_B.weight", Tensor::wrap({DType::f32, layer.b}, &factors.values<float>()[layer.b_start]));
  }
  const formats::Json config = {{"peft_type", "LORA"},
                                {"base_model_name_or_path", base_name},
                                {"r", options.rank},
                                {"lora_alpha", options.alpha},
                                {"use_rslora", options.rslora},
                                {"lora_dropout", 0.0},
                                {"bias", "none"},
                                {"target_modules", modules}};
  const std::string text = config.dump(2, ' ', true, formats::Json::error_handler_t::replace);
  platform::write_file(options.output + "/adapter_config.json", {text, "\n"});
  save_safetensors(options.output + "/adapter_model.safetensors", tensors);
}

}  // namespace pumice::florence2::finetuning
