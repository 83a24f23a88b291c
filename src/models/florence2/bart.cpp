#include "models/florence2/bart.h"

#include <cmath>

#include "core/check.h"
#include "models/florence2/layers.h"
#include "nn/joined_linear.h"

namespace pumice::florence2 {
namespace {

constexpr int position_offset = 2;  // BART never reads the first two rows of a position table.

/// Mixes a layer's projected queries, keys and values into a value of their shape.
using SelfAttention = std::function<Value(const nn::Scope& layer, const Value& q, const Value& k, const Value& v)>;

std::string stack_path(Stack stack) {
  return stack == Stack::encoder ? "language_model.encoder" : "language_model.decoder";
}

std::string position_table_name(Stack stack) { return stack_path(stack) + ".embed_positions.weight"; }

/// [positions, text width]
Value position_table(const Config& config, const nn::Scope& model, Stack stack) {
  const Value table = model.param(position_table_name(stack), {nn::any_size, config.text_width});
  return slice(table, 0, position_offset, table.dim(0));
}

Value plus_positions(const Config& config, const nn::Scope& model, Stack stack, const Value& embeddings) {
  const Value table = position_table(config, model, stack);
  PUMICE_CHECK(embeddings.dim(1) <= table.dim(0), "a sequence has {} tokens, but this model has positions for {}",
               embeddings.dim(1), table.dim(0));
  return embeddings + crop(table, 0, 0, embeddings.dim(1));
}

SelfAttention sequence_attention(int heads, const AttentionOptions& options) {
  return [=](const nn::Scope&, const Value& q, const Value& k, const Value& v) {
    return nn::attention(q, k, v, heads, options);
  };
}

Value square_linear(const nn::Scope& layer, const Value& x) { return nn::linear(layer, x, {.width = x.dim(-1)}); }

/// Ends the attention sublayer `name`: projection, residual and norm.
Value add_attended(const nn::Scope& layer, const std::string& name, const Value& x, const Value& attended) {
  return nn::layer_norm(layer / (name + "_layer_norm"), x + square_linear(layer / name / "out_proj", attended));
}

/// `x` has its positions added already. The encoder has no `cross`.
Value run_stack(const nn::Scope& stack, const TextStack& sizes, Value x, const SelfAttention& attend,
                const CrossAttentionCache& cross = {}) {
  x = nn::layer_norm(stack / "layernorm_embedding", x);
  for (int i = 0; i < sizes.layers; ++i) {
    const nn::Scope layer = stack / "layers" / i, own = layer / "self_attn";
    const Value q = square_linear(own / "q_proj", x), k = square_linear(own / "k_proj", x);
    x = add_attended(layer, "self_attn", x, attend(own, q, k, square_linear(own / "v_proj", x)));
    if (cross.keys_values || cross.encoded) {
      const Value queries = square_linear(layer / "encoder_attn.q_proj", x);
      const auto projected = [&](const char* name, int entry) {
        if (cross.keys_values) return entry_of(transpose(cross.keys_values, 0, 1), entry);
        return nn::split_heads(square_linear(layer / name, cross.encoded), sizes.heads);
      };
      const Value keys = projected("encoder_attn.k_proj", 2 * i), values = projected("encoder_attn.v_proj", 2 * i + 1);
      const Value attended = nn::cross_attention(queries, keys, values, {.key_lengths = cross.lengths});
      x = add_attended(layer, "encoder_attn", x, attended);
    }
    x = nn::layer_norm(layer / "final_layer_norm", x + feed_forward(layer, x, sizes.ffn_width));
  }
  return x;
}

}  // namespace

int position_count(const WeightNames& names, Stack stack) {
  return names.rows(position_table_name(stack)) - position_offset;
}

Value embed_tokens(const Config& config, const nn::Scope& model, Stack stack, const Value& ids) {
  // The prompt is embedded before the encoder gets it, so the encoder's own table is idle.
  const char* table = stack == Stack::encoder ? "language_model.shared" : "language_model.decoder.embed_tokens";
  const Value rows = nn::embedding(model / table, ids, config.text_width);
  return config.scale_embedding ? rows * std::sqrt(config.text_width) : rows;
}

Value encode_text(const Config& config, const nn::Scope& model, const Value& embeddings, const Value& lengths) {
  const Value x = plus_positions(config, model, Stack::encoder, embeddings);
  const SelfAttention attend = sequence_attention(config.encoder.heads, {.key_lengths = lengths});
  return run_stack(model / stack_path(Stack::encoder), config.encoder, x, attend);
}

Value cross_keys_values(const Config& config, const nn::Scope& model, const Value& encoded) {
  const TextStack& sizes = config.decoder;
  const std::int64_t width = encoded.dim(2);
  std::vector<nn::Scope> projections;
  for (int i = 0; i < sizes.layers; ++i) {
    const nn::Scope layer = model / stack_path(Stack::decoder) / "layers" / i / "encoder_attn";
    projections.insert(projections.end(), {layer / "k_proj", layer / "v_proj"});
  }
  const Shape split = {encoded.dim(0), encoded.dim(1), 2 * sizes.layers, sizes.heads, width / sizes.heads};
  return transpose(reshape(nn::joined_linear(projections, encoded, width), split), {0, 2, 3, 1, 4});
}

Value decode_sequences(const Config& config, const nn::Scope& model, const Value& embeddings,
                       const CrossAttentionCache& cross) {
  const Value x = plus_positions(config, model, Stack::decoder, embeddings);
  const SelfAttention attend = sequence_attention(config.decoder.heads, {.causal = true});
  return run_stack(model / stack_path(Stack::decoder), config.decoder, x, attend, cross);
}

Value decode_step(const Config& config, const nn::Scope& model, const Value& tokens, const nn::CacheIndex& index,
                  const CrossAttentionCache& cross) {
  const Value positions = position_table(config, model, Stack::decoder);
  const Value embeddings = embed_tokens(config, model, Stack::decoder, tokens);
  const Value x = embeddings + gather(positions, index.position);
  const auto attend = [&](const nn::Scope& layer, const Value& q, const Value& k, const Value& v) {
    return nn::cached_attention(layer, q, k, v, config.decoder.heads, index);
  };
  return run_stack(model / stack_path(Stack::decoder), config.decoder, x, attend, cross);
}

Value token_logits(const nn::Scope& model, const Value& hidden, DType dtype) {
  Value logits = nn::linear(model / "lm_head", hidden, {.bias = false});
  if (model.contains(logit_bias_name)) logits = logits + squeeze(model.param(logit_bias_name, {1, logits.dim(-1)}), 0);
  return cast(logits, dtype);
}

}  // namespace pumice::florence2
