#include "models/florence2/lora_config.h"

#include <cmath>
#include <optional>
#include <set>

namespace pumice::florence2 {

LoraConfig::LoraConfig(const std::string& path) : file_(Setting::read(path)) {
  if (file_["peft_type"].text("LORA") != "LORA") file_["peft_type"].reject("should be \"LORA\"");
  for (const char* variant : {"use_dora", "lora_bias"}) {
    if (file_[variant].flag(false)) file_[variant].reject("is not supported: merge the adapter with PEFT first");
  }
  static const std::set<std::string> starts_that_keep_the_base = {"gaussian", "eva", "orthogonal", "mica", "nora"};
  const Setting start = file_["init_lora_weights"];
  if (start.is_text() && !starts_that_keep_the_base.contains(start.text(""))) {
    start.reject("names a method that may change the base weights: merge the adapter with PEFT first");
  }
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
    if (anchored ? module != key.substr(1) : !("." + module).ends_with("." + key)) continue;
    // PEFT would take the first in the file, and the order of a JSON object's keys is not kept.
    const double value = patterns[key].real(0);
    if (found && *found != value) patterns[key].reject("and another key give " + module + " different alphas");
    found = value;
  }
  return found.value_or(file_["lora_alpha"].real(8));
}

}  // namespace pumice::florence2
