#include "models/florence2/checkpoint.h"

#include <algorithm>

#include <pumice/florence2.h>
#include <pumice/tokenizer.h>

#include "core/check.h"
#include "core/platform/file.h"
#include "hub/refusal.h"
#include "models/florence2/lora.h"
#include "nn/adapter.h"
#include "nn/wrappers.h"

namespace pumice::florence2 {
namespace {

constexpr const char* default_model_mirror = "florence-community/Florence-2-base";

std::vector<std::string> tokenizer_files() {
  return {"tokenizer.json", "tokenizer_config.json", "vocab.json", "merges.txt", "added_tokens.json"};
}

std::string download_mirror(const Error& refusal, const hub::Files& files, const hub::Options& options) {
  if (options.on_notice) options.on_notice(fmt::format("{}; trying {}", refusal.what(), default_model_mirror));
  try {
    return hub::download(default_model_mirror, files, options);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::cancelled) throw;
    fail(refusal.kind(), "{}; and {}", refusal.what(), error.what());
  }
}

/// A hub that is busy or out of reach is so for both names, but an earlier refusal may have left the second cached.
std::string cached_mirror(const Error& obstacle, const hub::Files& files, hub::Options options) {
  options.offline = true;
  std::string folder;
  try {
    folder = hub::download(default_model_mirror, files, options);
  } catch (const Error&) {
    throw Error(obstacle);
  }
  if (options.on_notice) {
    options.on_notice(fmt::format("{}; using the cached copy of {}", obstacle.what(), default_model_mirror));
  }
  return folder;
}

std::string download_files(const std::string& name, const hub::Files& files, const hub::Options& options) {
  if (name != default_model) return hub::download(name, files, options);
  try {
    return hub::download(name, files, options);
  } catch (const hub::Refusal& refusal) {
    return download_mirror(refusal, files, options);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::network && error.kind() != ErrorKind::unsupported) throw;
    return cached_mirror(error, files, options);
  }
}

void require_hub_name(const std::string& text) {
  const std::string name = text.substr(0, text.find('@'));
  const auto slashes = std::ranges::count(name, '/');
  // With a subfolder it could as well be a mistyped path, which it is if its parent is here.
  const bool is_path = slashes == 0 || (slashes > 1 && platform::is_folder(name.substr(0, name.rfind('/')))) ||
                       name.find_first_of("./~") == 0 || name.ends_with('/') ||
                       name.find_first_of(":\\") != std::string::npos;
  if (is_path) fail(ErrorKind::invalid_file, "{}: no such folder, and not a hub name such as {}", text, default_model);
}

}  // namespace

bool has_tokenizer(const std::string& folder) {
  return platform::is_file(folder + "/tokenizer.json") || platform::is_file(folder + "/vocab.json");
}

std::shared_ptr<const WeightSource> open_weights(const std::string& folder, const std::string& lora) {
  std::shared_ptr<const WeightSource> weights = nn::unwrapped(open_safetensors(folder));
  if (lora.empty()) return weights;
  std::shared_ptr<const WeightSource> adapter = nn::open_adapter(lora);
  const int tokenizer_size = has_tokenizer(lora) ? Tokenizer(lora, special_tokens()).size() : 0;
  return with_lora(std::move(weights), std::move(adapter), nn::LoraConfig(lora), tokenizer_size);
}

std::string download(const std::string& name, const hub::Options& options) {
  hub::Files files = {.required = {"config.json"}, .optional = tokenizer_files(), .weights = true};
  files.optional.insert(files.optional.end(),
                        {"generation_config.json", "preprocessor_config.json", "processor_config.json"});
  return download_files(name, files, options);
}

std::string download_tokenizer(const std::string& name, const hub::Options& options) {
  std::string folder = download_files(name, {.optional = tokenizer_files()}, options);
  if (!has_tokenizer(folder)) fail(ErrorKind::invalid_file, "{} has no tokenizer.json, nor vocab.json", name);
  return folder;
}

std::string locate(const std::string& name, const hub::Options& options) {
  if (platform::is_folder(name)) return name;
  if (platform::is_file(name)) fail(ErrorKind::invalid_file, "{}: name the checkpoint's folder, not a file", name);
  require_hub_name(name);
  return download(name, options);
}

std::string locate_tokenizer(const std::string& name, const hub::Options& options) {
  if (platform::exists(name)) return name;
  require_hub_name(name);
  return download_tokenizer(name, options);
}

}  // namespace pumice::florence2
