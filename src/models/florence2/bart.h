#pragma once

// The text half: BART's encoder and decoder. `model` comes from `model_scope`.

#include <pumice/florence2.h>

#include "models/florence2/weight_names.h"

namespace pumice::florence2 {

enum class Stack { encoder, decoder };

/// How many tokens the stack has positions for.
int position_count(const WeightNames& names, Stack stack);

/// i32 ids [...] to [..., text width].
Value embed_tokens(const Config& config, const nn::Scope& model, Stack stack, const Value& ids);

/// [B, S, text width] to the same. `lengths` is i32 [B], or empty when nothing is padding.
Value encode_text(const Config& config, const nn::Scope& model, const Value& embeddings, const Value& lengths);

/// The encoder's output, as the decoder's layers attend to it.
struct CrossAttentionCache {
  Value keys_values;  ///< [B, 2 layers, heads, S, head width]: each layer's keys, then its values.
  Value lengths;      ///< i32 [B], or empty.
  /// In place of `keys_values`, when nothing is reused: the encoder's output, which each layer projects for itself.
  Value encoded = {};
};

/// `CrossAttentionCache::keys_values` from the encoder's output.
Value cross_keys_values(const Config& config, const nn::Scope& model, const Value& encoded);

/// Whole sequences [N, T, text width] to the same. N / B adjacent sequences share each entry of `cross`.
Value decode_sequences(const Config& config, const nn::Scope& model, const Value& embeddings,
                       const CrossAttentionCache& cross);

/// Each row's last token, i32 [rows], to [rows, text width]. It declares and updates the self-attention caches.
Value decode_step(const Config& config, const nn::Scope& model, const Value& tokens, const nn::CacheIndex& index,
                  const CrossAttentionCache& cross);

/// [..., text width] to [..., vocabulary].
Value token_logits(const nn::Scope& model, const Value& hidden, DType dtype = DType::f32);

}  // namespace pumice::florence2
