#include <pumice/nn.h>

#include "core/check.h"
#include "nn/adapter.h"

namespace pumice::nn {
namespace {

/// An embedding or an output head. transformers' models give their tables one of these names.
bool changes_token_table(const AdapterTensor& tensor) {
  if (tensor.is_embedding || tensor.kind == AdapterTensor::Kind::token_rows) return true;
  const std::string layer = tensor.module.substr(tensor.module.rfind('.') + 1);
  return std::ranges::any_of(
      std::initializer_list<const char*>{"embed_tokens", "lm_head", "proj_out", "shared", "word_embeddings", "wte"},
      [&](const char* name) { return layer == name; });
}

/// Each of the adapter's tensors changes the one that it names, and no other.
class UntiedMerge final : public AdaptedWeights {
 public:
  UntiedMerge(std::shared_ptr<const WeightSource> base, const std::string& folder, const LoraConfig& config,
              const Rename& rename)
      : AdaptedWeights(std::move(base), open_adapter(folder)) {
    const auto stored = [&](const std::string& name) { return rename ? rename(name) : name; };
    const bool has_own_head =
        stored("lm_head.weight").ends_with("lm_head.weight") && base_->contains(stored("lm_head.weight"));
    for (const AdapterTensor& tensor : adapter_tensors(config)) {
      // PEFT changes one of two tied tables, and a checkpoint that stores them once does not say who else reads it.
      if (changes_token_table(tensor) && !has_own_head) {
        fail(ErrorKind::unsupported,
             "the adapter's tensor '{}' changes a token table that may be tied: merge the adapter with PEFT first",
             tensor.stored.key);
      }
      const std::string name = stored(tensor.target);
      if (!tensor.is_copy) require_in_base(name, tensor.stored.key);  // A copy may be a new head.
      add_to(changes_.try_emplace(name, Change{{{base_.get(), name}}}).first->second, tensor, config);
    }
    for (auto& [name, change] : changes_) {
      if (config.is_fan_in_fan_out()) change.transposes_product = true;
      complete(name, change, config);
    }
  }
};

}  // namespace

std::shared_ptr<const WeightSource> merge_lora(std::shared_ptr<const WeightSource> base, const std::string& folder,
                                               const LoraOptions& options) {
  PUMICE_CHECK(base != nullptr, "merge_lora: there are no weights");
  const LoraConfig config(folder);
  for (const std::string& notice : config.notices()) {
    if (!options.on_notice) fail(ErrorKind::unsupported, "{}; set LoraOptions::on_notice to go on", notice);
    options.on_notice(notice);
  }
  return std::make_shared<UntiedMerge>(std::move(base), folder, config, options.rename);
}

}  // namespace pumice::nn
