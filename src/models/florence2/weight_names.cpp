#include "models/florence2/weight_names.h"

#include <algorithm>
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

}  // namespace

bool is_token_table(const std::string& name) {
  return name == shared_table_name || name == encoder_table_name || name == decoder_table_name || name == head_name;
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

std::string WeightNames::stored_or_tied(const std::string& name) const {
  return stored(is_token_table(name) ? own_or_token_table(name) : name);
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

nn::Scope model_scope(const Graph& graph, const WeightSource& weights, nn::ScopeOptions options) {
  options.rename = [names = WeightNames(weights)](const std::string& name) { return names.stored_or_tied(name); };
  return {graph, std::shared_ptr<const WeightSource>(std::shared_ptr<void>(), &weights), std::move(options)};
}

}  // namespace pumice::florence2
