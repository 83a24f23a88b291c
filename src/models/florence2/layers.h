#pragma once

// What DaViT and BART share.

#include <pumice/nn.h>

namespace pumice::florence2 {

inline Value feed_forward(const nn::Scope& block, const Value& x, std::int64_t inner_width) {
  return nn::linear(block / "fc2", gelu(nn::linear(block / "fc1", x, {.width = inner_width})), {.width = x.dim(-1)});
}

/// Entry `index` of the first axis.
inline Value entry_of(const Value& x, int index) { return squeeze(crop(x, 0, index, 1), 0); }

}  // namespace pumice::florence2
