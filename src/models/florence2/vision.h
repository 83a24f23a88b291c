#pragma once

// DaViT, and the projection of its cells to text tokens.

#include <pumice/florence2.h>

#include "models/florence2/weight_names.h"

namespace pumice::florence2 {

/// One for each cell of the last stage, and one for their mean. Throws for a size that the checkpoint cannot take.
int image_token_count(const Config& config, const WeightNames& names, Size size);

/// u8 [..., 3] to f32.
Value normalise_pixels(const Config& config, const Value& bytes);

/// Normalised pixels [B, H, W, 3] to [B, image tokens, text width].
Value image_tokens(const Config& config, const nn::Scope& model, const Value& pixels);

}  // namespace pumice::florence2
