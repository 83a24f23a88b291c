#pragma once

// What an adapter does to Florence-2 in particular: its two layouts, its tied tables and a vocabulary that grows.

#include <pumice/weights.h>

#include "nn/lora_config.h"

namespace pumice::florence2 {

/// `base` with a PEFT adapter merged into each tensor as it is read. The two may differ in layout.
/// `tokenizer_size` counts the tokens of the tokenizer that was saved with the adapter, or is 0.
std::shared_ptr<const WeightSource> with_lora(std::shared_ptr<const WeightSource> base,
                                              std::shared_ptr<const WeightSource> adapter, const nn::LoraConfig& config,
                                              std::int64_t tokenizer_size);

}  // namespace pumice::florence2
