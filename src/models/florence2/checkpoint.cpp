#include <pumice/florence2.h>

#include <filesystem>

#include "core/check.h"
#include "models/florence2/lora.h"

namespace pumice::florence2 {
namespace {

constexpr const char* default_model_mirror = "florence-community/Florence-2-base";

std::string download_checkpoint(const std::string& name, const hub::Options& options) {
  return hub::download(name,
                       {.required = {"config.json"},
                        .optional = {"tokenizer.json", "vocab.json", "merges.txt", "added_tokens.json",
                                     "generation_config.json", "preprocessor_config.json", "processor_config.json"},
                        .weights = true},
                       options);
}

}  // namespace

std::shared_ptr<const WeightSource> open_weights(const std::string& folder, const std::string& lora) {
  std::shared_ptr<const WeightSource> weights = open_safetensors(folder);
  if (lora.empty()) return weights;
  // A folder may hold a whole checkpoint beside its adapter.
  const std::string file = lora + "/adapter_model.safetensors";
  std::error_code ignored;
  const std::string& adapter = std::filesystem::exists(file, ignored) ? file : lora;
  return with_lora(std::move(weights), open_safetensors(adapter), lora + "/adapter_config.json");
}

std::string download(const std::string& name, const hub::Options& options) {
  try {
    return download_checkpoint(name, options);
  } catch (const Error& first) {
    if (name != default_model || first.kind() == ErrorKind::cancelled) throw;
    if (options.on_notice) options.on_notice(fmt::format("{}; trying {}", first.what(), default_model_mirror));
    try {
      return download_checkpoint(default_model_mirror, options);
    } catch (const Error& second) {
      if (second.kind() == ErrorKind::cancelled) throw;
      fail(first.kind(), "{}; and {}", first.what(), second.what());
    }
  }
}

}  // namespace pumice::florence2
