#pragma once

// A PEFT adapter: what each of its tensors is for, and a checkpoint as it changes it.

#include <map>

#include "nn/lora_config.h"
#include "nn/weight_change.h"

namespace pumice::nn {

struct AdapterTensor {
  enum class Kind { factor_a, factor_b, token_rows, whole };

  Kind kind;
  StoredWeight stored;
  std::string module;         ///< PEFT's name for the layer.
  std::string target;         ///< The model's name for the tensor that it changes.
  bool is_embedding = false;  ///< A factor of an embedding, whose product is transposed.
  bool is_copy = false;       ///< A whole tensor of a layer that PEFT copied, which is tied to nothing.
};

/// The adapter's tensors, from its folder.
PUMICE_API std::shared_ptr<const WeightSource> open_adapter(const std::string& folder);

/// A checkpoint with an adapter's changes. A derived class decides which tensors those reach.
class PUMICE_API AdaptedWeights : public WeightSource {
 public:
  std::vector<std::string> names() const override;
  bool contains(const std::string& name) const override { return changes_.contains(name) || base_->contains(name); }
  TensorType type(const std::string& name) const override;
  Tensor read(const std::string& name) const override;

 protected:
  struct Change : WeightChange {
    std::string module = {};  ///< PEFT's name for the layer that has factors.
    bool is_copy = false;
  };

  AdaptedWeights(std::shared_ptr<const WeightSource> base, std::shared_ptr<const WeightSource> adapter);

  /// Throws if there are none.
  std::vector<AdapterTensor> adapter_tensors(const LoraConfig& config) const;
  /// Throws unless the checkpoint has `name`, which the adapter's tensor `key` is for.
  void require_in_base(const std::string& name, const std::string& key) const;
  static void add_to(Change& change, const AdapterTensor& tensor, const LoraConfig& config);
  /// Checks that the parts of `change` fit, and sets its scale. The factors' height may differ from the weight's if the
  /// two are equal once rounded up to a multiple of `row_multiple`.
  static void complete(const std::string& name, Change& change, const LoraConfig& config,
                       std::int64_t row_multiple = 1);

  std::shared_ptr<const WeightSource> base_, adapter_;
  std::map<std::string, Change> changes_;  ///< By the checkpoint's names.
};

}  // namespace pumice::nn
