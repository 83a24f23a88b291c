#pragma once

// The text half: BART's encoder and decoder.

#include "models/florence2/network.h"
#include "ops/decoding.h"

namespace pumice::florence2 {

enum class Stack { encoder, decoder };

/// How many tokens the stack has positions for.
int position_count(const WeightNames& names, Stack stack);

/// i32 ids [...] to [..., text width].
Value embed_tokens(Network& network, Stack stack, const Value& ids);

/// [B, S, text width] to the same. `lengths` is i32 [B], or empty when nothing is padding.
Value encode_text(Network& network, const Value& embeddings, const Value& lengths);

/// What the decoder attends to.
struct Memory {
  Value keys_values;  ///< [2 layers, B, heads, S, head width]: each layer's keys, then its values.
  Value lengths;      ///< i32 [B], or empty.
};

/// `Memory::keys_values` from the encoder's output.
Value memory_keys_values(Network& network, const Value& encoded);

/// Whole sequences [N, T, text width] to the same. N / B adjacent sequences share each entry of `memory`.
Value decode_sequences(Network& network, const Value& embeddings, const Memory& memory);

/// The last token of each row of `search`, to [rows, text width]. It declares and updates the caches.
Value decode_step(Network& network, const ops::SearchState& search, const Memory& memory);

/// [..., text width] to f32 [..., vocabulary].
Value token_logits(Network& network, const Value& hidden);

}  // namespace pumice::florence2
