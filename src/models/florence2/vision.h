#pragma once

// DaViT, and the projection of its cells to text tokens.

#include "models/florence2/network.h"

namespace pumice::florence2 {

/// One for each cell of the last stage, and one for their mean. Throws for a size that the checkpoint cannot take.
int image_token_count(const Config& config, const WeightNames& names, Size size);

/// Normalised pixels [B, H, W, 3] to [B, image tokens, text width].
Value image_tokens(Network& network, const Value& pixels);

}  // namespace pumice::florence2
