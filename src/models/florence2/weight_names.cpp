#include "models/florence2/weight_names.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "core/check.h"

namespace pumice::florence2 {
namespace {

constexpr std::string_view transformers_prefix = "model.";

struct Renaming {
  std::string_view ours, microsoft;
};

// The first that matches applies, in either direction.
constexpr Renaming renamings[] = {
    {"lm_head.", "language_model.lm_head."},
    {"final_logits_bias", "language_model.final_logits_bias"},
    {"language_model.", "language_model.model."},
    {"multi_modal_projector.image_projection.weight", "image_projection"},
    {"multi_modal_projector.image_position_embed.", "image_pos_embed."},
    {"multi_modal_projector.image_proj_norm.", "image_proj_norm."},
    {"multi_modal_projector.visual_temporal_embed.", "visual_temporal_embed."},
    {".conv1.", ".conv1.fn.dw."},
    {".conv2.", ".conv2.fn.dw."},
    {".spatial_block.norm1.", ".spatial_block.window_attn.norm."},
    {".channel_block.norm1.", ".channel_block.channel_attn.norm."},
    {"_attn.", "_attn.fn."},
    {".norm2.", ".ffn.norm."},
    {".ffn.", ".ffn.fn.net."},
    {".conv.", ".proj."},
};

std::string renamed(std::string name, std::string_view Renaming::*from, std::string_view Renaming::*to) {
  for (const Renaming& renaming : renamings) {
    const std::size_t at = name.find(renaming.*from);
    if (at != std::string::npos) return name.replace(at, (renaming.*from).size(), renaming.*to);
  }
  return name;
}

constexpr std::string_view wrapper_parts[] = {"_orig_mod.", "module.", "_fsdp_wrapped_module.",
                                              "_checkpoint_wrapped_module."};

class UnwrappedWeights final : public WeightSource {
 public:
  explicit UnwrappedWeights(std::shared_ptr<const WeightSource> source) : source_(std::move(source)) {
    for (const std::string& stored : source_->names()) {
      const auto [entry, is_new] = stored_names_.try_emplace(unwrapped_name(stored), stored);
      if (!is_new) fail(ErrorKind::invalid_file, "tensors '{}' and '{}' are the same weight", entry->second, stored);
    }
  }

  std::vector<std::string> names() const override {
    std::vector<std::string> all;
    all.reserve(stored_names_.size());
    for (const auto& entry : stored_names_) all.push_back(entry.first);
    return all;
  }
  bool contains(const std::string& name) const override { return stored_names_.contains(name); }
  Tensor read(const std::string& name) const override { return source_->read(stored_name(name)); }
  TensorType type(const std::string& name) const override { return source_->type(stored_name(name)); }

 private:
  std::string stored_name(const std::string& name) const { return contains(name) ? stored_names_.at(name) : name; }

  std::shared_ptr<const WeightSource> source_;
  std::map<std::string, std::string> stored_names_;
};

}  // namespace

std::string unwrapped_name(const std::string& name) {
  std::string kept;
  for (std::size_t first = 0, last = 0; first < name.size(); first = last) {
    last = std::min(name.find('.', first), name.size() - 1) + 1;
    const std::string_view part = std::string_view(name).substr(first, last - first);
    if (std::ranges::find(wrapper_parts, part) == std::end(wrapper_parts)) kept += part;
  }
  return kept;
}

std::shared_ptr<const WeightSource> unwrapped(std::shared_ptr<const WeightSource> source) {
  return std::make_shared<UnwrappedWeights>(std::move(source));
}

std::string plain_name(const std::string& stored) {
  if (stored.starts_with(transformers_prefix)) return stored.substr(transformers_prefix.size());
  return renamed(stored, &Renaming::microsoft, &Renaming::ours);
}

std::string microsoft_name(const std::string& name) { return renamed(name, &Renaming::ours, &Renaming::microsoft); }

WeightNames::WeightNames(const WeightSource& source) : source_(source) {
  const std::vector<std::string> names = source.names();
  microsoft_ = std::none_of(names.begin(), names.end(),
                            [](const std::string& name) { return name.starts_with(transformers_prefix); });
}

std::string WeightNames::stored(const std::string& name) const {
  if (microsoft_) return microsoft_name(name);
  return name == head_name ? name : std::string(transformers_prefix) + name;
}

TensorType WeightNames::type(const std::string& name) const {
  if (!contains(name)) fail(ErrorKind::invalid_file, "the checkpoint has no tensor '{}'", stored(name));
  return source_.type(stored(name));
}

int WeightNames::rows(const std::string& name) const {
  const Shape shape = type(name).shape;
  // The search log holds token ids as f32, which is exact below 2^24.
  if (shape.size() != 2 || shape[0] < 1 || shape[0] >= 1 << 24) {
    fail(ErrorKind::invalid_file, "tensor '{}' has shape {}, but should be a table", stored(name), to_string(shape));
  }
  return static_cast<int>(shape[0]);
}

std::string WeightNames::token_table() const {
  for (const char* name : {shared_table_name, encoder_table_name, decoder_table_name, head_name}) {
    if (contains(name)) return name;
  }
  return shared_table_name;
}

}  // namespace pumice::florence2
