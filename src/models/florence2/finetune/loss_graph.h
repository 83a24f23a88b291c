#pragma once

// The whole model as one graph, from a batch of examples to their loss.

#include <pumice/train.h>

#include "models/florence2/finetune/adapter_layout.h"

namespace pumice::florence2::finetuning {

struct BatchShape {
  int batch = 1;
  Size image_size;
  int prompt_tokens = 0;
  int answer_tokens = 0;
  DType dtype = DType::f32;
  /// Whether images come as the frozen vision tower's features, and not as pixels.
  bool takes_features = false;
};

/// The shape of the weight of each linear layer, by its path.
std::map<std::string, Shape> linear_layers(const Config& config, const WeightSource& weights, Size image_size);

/// "images", i32 "prompt", "prompt_lengths", "tokens" and "targets", and the state "adapter", to the sum of the
/// targets' cross-entropies, "loss". With `training`, a run also minimises "weight" times that at "rate", and gives
/// "updated".
Graph loss_graph(const Config& config, const WeightSource& weights, const AdapterLayout& layout,
                 const BatchShape& shape, std::optional<MinimizeOptions> training);

}  // namespace pumice::florence2::finetuning
