#include "nn/adapter.h"

#include <pumice/safetensors.h>

#include <algorithm>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/platform/folder.h"
#include "nn/wrappers.h"

namespace pumice::nn {
namespace {

/// Takes `suffix` off `text` if it is there.
bool strip_suffix(std::string& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.resize(text.size() - suffix.size());
  return true;
}

/// Takes `part` out of `text` if it is there.
bool strip_part(std::string& text, std::string_view part) {
  const std::size_t at = text.find(part);
  if (at != std::string::npos) text.erase(at, part.size());
  return at != std::string::npos;
}

AdapterTensor adapter_tensor_of(const StoredWeight& stored, const LoraConfig& config) {
  using Kind = AdapterTensor::Kind;
  constexpr std::string_view prefix = "base_model.model.";
  std::string path = stored.key.starts_with(prefix) ? stored.key.substr(prefix.size()) : stored.key;
  const bool is_embedding = path.ends_with(".lora_embedding_A") || path.ends_with(".lora_embedding_B");
  const bool is_a = strip_suffix(path, ".lora_A.weight") || strip_suffix(path, ".lora_embedding_A");
  const bool is_b = strip_suffix(path, ".lora_B.weight") || strip_suffix(path, ".lora_embedding_B");
  if (is_a || is_b) return {is_a ? Kind::factor_a : Kind::factor_b, stored, path, path + ".weight", is_embedding};

  // Whatever its name says, these replace the rows.
  if (strip_suffix(path, ".token_adapter.trainable_tokens_delta")) {
    strip_suffix(path, ".base_layer");
    return {Kind::token_rows, stored, path, path + ".weight"};
  }

  // `modules_to_save`, trained biases, and the tables of a vocabulary that was adapted or resized.
  bool is_original = false;
  for (const char* wrapper : {".token_adapter", ".base_layer", ".original_module"}) {
    while (strip_part(path, wrapper)) is_original = true;
  }
  const bool is_copy = strip_part(path, ".modules_to_save") || (!is_original && config.trains_copy(path));
  return {Kind::whole, stored, path.substr(0, path.rfind('.')), path, false, is_copy};
}

void check_token_rows(const std::string& name, const WeightChange& change) {
  const Shape weight = change.type().shape, rows = change.token_rows.type().shape;
  const bool fits = is_filled_matrix(weight) && is_filled_matrix(rows) &&
                    rows == Shape{std::ssize(change.tokens), weight[1]} &&
                    *std::max_element(change.tokens.begin(), change.tokens.end()) < weight[0];
  if (!fits) {
    fail(ErrorKind::invalid_file, "the adapter's rows {} for {} trainable_token_indices do not fit tensor '{}' {}",
         to_string(rows), change.tokens.size(), name, to_string(weight));
  }
}

void check_factors(const std::string& name, const WeightChange& change, std::int64_t row_multiple) {
  if (!change.a || !change.b) {
    fail(ErrorKind::invalid_file, "the adapter has '{}' without its other factor", change.a.key + change.b.key);
  }
  const Shape weight = change.type().shape, a = change.a.type().shape, b = change.b.type().shape;
  const auto is_matrix = [](const Shape& shape) { return shape.size() >= 2 && element_count(shape) > 0; };
  const auto columns = [](const Shape& shape) { return element_count(shape) / shape[0]; };
  const auto padded = [&](std::int64_t rows) { return round_up(rows, row_multiple); };
  const bool fits = is_matrix(weight) && is_matrix(a) && is_matrix(b) && columns(b) == a[0] &&
                    padded(weight[0]) == padded(change.transposes_product ? columns(a) : b[0]) &&
                    columns(weight) == (change.transposes_product ? b[0] : columns(a));
  if (!fits) {
    fail(ErrorKind::invalid_file, "the adapter's factors {} and {} do not fit tensor '{}' {}: is it for another model?",
         to_string(b), to_string(a), name, to_string(weight));
  }
}

}  // namespace

std::shared_ptr<const WeightSource> open_adapter(const std::string& folder) {
  // A folder may hold a whole checkpoint beside its adapter.
  const std::string file = folder + "/adapter_model.safetensors";
  return unwrapped(open_safetensors(platform::exists(file) ? file : folder));
}

AdaptedWeights::AdaptedWeights(std::shared_ptr<const WeightSource> base, std::shared_ptr<const WeightSource> adapter)
    : base_(std::move(base)), adapter_(std::move(adapter)) {}

std::vector<std::string> AdaptedWeights::names() const {
  std::vector<std::string> all = base_->names();
  for (const auto& entry : changes_) {
    if (!base_->contains(entry.first)) all.push_back(entry.first);
  }
  return all;
}

TensorType AdaptedWeights::type(const std::string& name) const {
  const auto found = changes_.find(name);
  return found == changes_.end() ? base_->type(name) : found->second.type();
}

Tensor AdaptedWeights::read(const std::string& name) const {
  const auto found = changes_.find(name);
  return found == changes_.end() ? base_->read(name) : found->second.read();
}

std::vector<AdapterTensor> AdaptedWeights::adapter_tensors(const LoraConfig& config) const {
  std::vector<AdapterTensor> tensors;
  for (const std::string& key : adapter_->names()) tensors.push_back(adapter_tensor_of({adapter_.get(), key}, config));
  if (tensors.empty()) fail(ErrorKind::invalid_file, "the adapter beside {} holds no tensors", config.path());
  return tensors;
}

void AdaptedWeights::require_in_base(const std::string& name, const std::string& key) const {
  if (base_->contains(name)) return;
  fail(ErrorKind::invalid_file, "the adapter's tensor '{}' matches none of the checkpoint's", key);
}

void AdaptedWeights::add_to(Change& change, const AdapterTensor& tensor, const LoraConfig& config) {
  using Kind = AdapterTensor::Kind;
  if (tensor.kind == Kind::token_rows) {
    change.token_rows = tensor.stored;
    change.tokens = config.trained_tokens(tensor.module);
  } else if (tensor.kind != Kind::whole) {
    (tensor.kind == Kind::factor_a ? change.a : change.b) = tensor.stored;
    change.module = tensor.module;
    change.transposes_product = tensor.is_embedding;
  } else if (tensor.is_copy || !change.is_copy) {  // The trained copy wins over the original.
    change.start = tensor.stored;
    change.is_copy = tensor.is_copy;
  }
}

void AdaptedWeights::complete(const std::string& name, Change& change, const LoraConfig& config,
                              std::int64_t row_multiple) {
  if (change.token_rows) check_token_rows(name, change);
  if (!change.a && !change.b) return;
  check_factors(name, change, row_multiple);
  change.scale = config.scale(change.module, change.a.type().shape[0]);
}

}  // namespace pumice::nn
