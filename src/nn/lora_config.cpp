#include "nn/lora_config.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "nn/wrappers.h"

namespace pumice::nn {
namespace {

constexpr UnsupportedKey refused_lora_keys[] = {
    {"alora_invocation_tokens"}, {"arrow_config"}, {"kasa_config"},       {"layer_replication"},
    {"lora_bias", "false"},      {"use_bdlora"},   {"use_dora", "false"},
};

/// Those that are read here, that the adapter's tensors already tell, or that matter only in training.
constexpr std::string_view known_lora_keys[] = {"alpha_pattern",
                                                "astra_config",
                                                "auto_mapping",
                                                "base_model_name_or_path",
                                                "bias",
                                                "corda_config",
                                                "eva_config",
                                                "exclude_modules",
                                                "fan_in_fan_out",
                                                "inference_mode",
                                                "init_lora_weights",
                                                "layers_pattern",
                                                "layers_to_transform",
                                                "loftq_config",
                                                "lora_alpha",
                                                "lora_dropout",
                                                "lora_ga_config",
                                                "megatron_config",
                                                "megatron_core",
                                                "modules_to_save",
                                                "peft_type",
                                                "peft_version",
                                                "qalora_group_size",
                                                "r",
                                                "rank_pattern",
                                                "revision",
                                                "runtime_config",
                                                "target_modules",
                                                "target_parameters",
                                                "task_type",
                                                "trainable_token_indices",
                                                "use_rslora"};

}  // namespace

LoraConfig::LoraConfig(const std::string& folder)
    : path_(folder + "/adapter_config.json"), file_(Setting::read(path_)) {
  if (file_["peft_type"].text("LORA") != "LORA") file_["peft_type"].reject("should be \"LORA\"");
  for (const auto& [key, neutral] : refused_lora_keys) {
    if (file_[key].differs_from(neutral)) file_[key].reject("is not supported: merge the adapter with PEFT first");
  }
  static const std::set<std::string> starts_that_keep_the_base = {"gaussian", "eva", "orthogonal", "mica", "nora"};
  const Setting start = file_["init_lora_weights"];
  if (start.is_text() && !starts_that_keep_the_base.contains(start.text(""))) {
    start.reject("names a method that may change the base weights: merge the adapter with PEFT first");
  }
}

std::vector<std::string> LoraConfig::notices() const {
  std::vector<std::string> notices;
  for (const std::string& key : file_.keys()) {
    const bool is_known = std::ranges::find(known_lora_keys, key) != std::end(known_lora_keys);
    if (!is_known && file_[key].differs_from("false")) notices.push_back(file_[key].ignored());
  }
  return notices;
}

std::vector<int> LoraConfig::trained_tokens(const std::string& module) const {
  const Setting all = file_["trainable_token_indices"];
  Setting list = all;
  for (const std::string& key : all.is_list() ? std::vector<std::string>() : all.keys()) {
    if (module.ends_with(unwrapped_name(key))) list = all[key];
  }
  if (!list.is_list()) all.reject("has no list for " + module + ", whose rows the adapter holds");
  std::vector<int> tokens;
  for (const Setting& item : list.items()) tokens.push_back(item.count(0));
  return tokens;
}

bool LoraConfig::trains_copy(const std::string& tensor) const {
  const std::string module = tensor.substr(0, tensor.rfind('.'));
  return std::ranges::any_of(file_["modules_to_save"].items(),
                             [&](const Setting& name) { return module.ends_with(unwrapped_name(name.text(""))); });
}

float LoraConfig::scale(const std::string& module, std::int64_t rank) const {
  const auto divisor = static_cast<double>(rank);
  return static_cast<float>(alpha(module) / (file_["use_rslora"].flag(false) ? std::sqrt(divisor) : divisor));
}

double LoraConfig::alpha(const std::string& module) const {
  const Setting patterns = file_["alpha_pattern"];
  std::optional<double> found;
  for (const std::string& key : patterns.keys()) {
    const bool anchored = key.starts_with('^');
    if (key.find_first_of("^$*+?()[]{}|\\", anchored ? 1 : 0) != std::string::npos) {
      patterns[key].reject("is a regular expression; only module names are supported");
    }
    const std::string name = unwrapped_name(key.substr(anchored ? 1 : 0));
    if (anchored ? module != name : !("." + module).ends_with("." + name)) continue;
    // PEFT would take the first in the file, and the order of a JSON object's keys is not kept.
    const double value = patterns[key].real(0);
    if (found && *found != value) patterns[key].reject("and another key give " + module + " different alphas");
    found = value;
  }
  return found.value_or(file_["lora_alpha"].real(8));
}

}  // namespace pumice::nn
