#pragma once

#include <cstdint>

#include "models/florence2/settings_file.h"

namespace pumice::florence2 {

/// PEFT's adapter_config.json.
class LoraConfig {
 public:
  /// Throws for a variant that is more than a sum with the base weights.
  explicit LoraConfig(const std::string& path);

  /// What the product of a module's factors is multiplied by.
  float scale(const std::string& module, std::int64_t rank) const;

 private:
  double alpha(const std::string& module) const;

  Setting file_;
};

}  // namespace pumice::florence2
