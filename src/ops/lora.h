#pragma once

// A linear layer whose LoRA factors are being trained. It is not public API.

#include <pumice/graph.h>

namespace pumice::ops {

/// x merged', where `merged` [N, K] must be a frozen weight plus `scale` b a, for a [rank, K] and b [N, rank]. So the
/// forward pass is that of a plain layer. Gradients go to x, a and b, and the weight's own is never formed.
PUMICE_API Value lora_linear(const Value& x, const Value& merged, const Value& a, const Value& b, double scale);

}  // namespace pumice::ops
