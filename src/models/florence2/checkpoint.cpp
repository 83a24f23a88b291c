#include <pumice/florence2.h>

#include <filesystem>

#include "core/check.h"
#include "models/florence2/lora.h"

namespace pumice::florence2 {
namespace {

constexpr const char* default_model_mirror = "florence-community/Florence-2-base";

/// Throws if `folder` holds its weights only as pickles, which can run code when they are read.
void refuse_pickles(const std::string& folder, const char* pickle_stem, const char* wanted) {
  std::string pickle;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(".safetensors")) return;
    if (name.starts_with(pickle_stem) && name.ends_with(".bin")) pickle = name;
  }
  if (pickle.empty()) return;
  fail(ErrorKind::unsupported,
       "{} has its weights only as a pickle ({}). To convert them to safetensors, run this in that folder: python -c "
       "\"import glob, torch, safetensors.torch as s; s.save_file({{k: v.contiguous().clone() for f in "
       "glob.glob('{}*.bin') for k, v in torch.load(f, 'cpu', weights_only=True).items()}}, '{}')\"",
       folder, pickle, pickle_stem, wanted);
}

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
  refuse_pickles(folder, "pytorch_model", "model.safetensors");
  std::shared_ptr<const WeightSource> weights = open_safetensors(folder);
  if (lora.empty()) return weights;
  refuse_pickles(lora, "adapter_model", "adapter_model.safetensors");
  return with_lora(std::move(weights), open_safetensors(lora + "/adapter_model.safetensors"),
                   lora + "/adapter_config.json");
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
