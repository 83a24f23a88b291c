#pragma once

#include <pumice/weights.h>

namespace pumice::florence2 {

/// `base` with a PEFT adapter merged into each tensor as it is read. The two may differ in layout.
std::shared_ptr<const WeightSource> with_lora(std::shared_ptr<const WeightSource> base,
                                              std::shared_ptr<const WeightSource> adapter,
                                              const std::string& config_path);

}  // namespace pumice::florence2
