#pragma once

#include <cstdint>

#include "formats/settings_file.h"

namespace pumice::nn {

/// PEFT's adapter_config.json.
class PUMICE_API LoraConfig {
 public:
  /// Reads it from an adapter's folder. Throws for a variant that is more than a sum with the base weights.
  explicit LoraConfig(const std::string& folder);

  const std::string& path() const { return path_; }
  /// One for each setting that is unknown, as a later PEFT's may be.
  std::vector<std::string> notices() const;

  /// What the product of a module's factors is multiplied by.
  float scale(const std::string& module, std::int64_t rank) const;
  /// The rows of a module that `trainable_token_indices` names.
  std::vector<int> trained_tokens(const std::string& module) const;
  /// Whether `modules_to_save` names the module of this tensor.
  bool trains_copy(const std::string& tensor) const;
  /// Whether the layers store their matrices as [inputs, outputs], as GPT-2's do.
  bool is_fan_in_fan_out() const { return file_["fan_in_fan_out"].flag(false); }

 private:
  double alpha(const std::string& module) const;

  std::string path_;
  Setting file_;
};

}  // namespace pumice::nn
