#pragma once

// Which layers an adapter changes, and where their factors lie in the one vector that holds them all. A step then
// converts and updates hundreds of factors with a few kernels.

#include <map>
#include <random>

#include <pumice/florence2_finetune.h>

namespace pumice::florence2::finetuning {

/// y gains scale x A' B'.
struct Factors {
  Shape a, b;  ///< [rank, inputs] and [outputs, rank]
  std::int64_t a_start = 0, b_start = 0;
};

struct PUMICE_API AdapterLayout {
  /// Throws for a target that names no linear layer.
  AdapterLayout(const Config& config, const WeightSource& weights, const FinetuneOptions& options);

  /// As PEFT starts: A is uniform within 1 / sqrt(inputs), and B is zeros.
  Tensor initial(std::mt19937& random) const;

  std::map<std::string, Factors> layers;  ///< By our path.
  std::int64_t size = 0;
  double scale = 1;
  bool changes_vision = false;
};

/// Writes PEFT's two files into `options.output`, with the names that the checkpoint's layout gives the layers.
void save_adapter(const AdapterLayout& layout, const Tensor& factors, const WeightSource& weights,
                  const std::string& base_name, const FinetuneOptions& options);

}  // namespace pumice::florence2::finetuning
