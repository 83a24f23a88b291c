#include "models/florence2/bart.h"

#include <array>
#include <cmath>

#include "core/check.h"

namespace pumice::florence2 {
namespace {

constexpr int position_offset = 2;  // BART never reads the first two rows of a position table.

using Qkv = std::array<Value, 3>;
/// Mixes a layer's projected queries, keys and values into a value of their shape.
using SelfAttention = std::function<Value(int layer, const Qkv&)>;

std::string stack_prefix(Stack stack) {
  return stack == Stack::encoder ? "language_model.encoder." : "language_model.decoder.";
}

std::string layer_prefix(Stack stack, int layer) { return fmt::format("{}layers.{}.", stack_prefix(stack), layer); }

std::string position_table_name(Stack stack) { return stack_prefix(stack) + "embed_positions.weight"; }

Value position_rows(Network& network, Stack stack, std::int64_t count) {
  const int limit = position_count(network.names(), stack);
  PUMICE_CHECK(count <= limit, "a sequence has {} tokens, but this model has positions for {}", count, limit);
  return crop(network.table(position_table_name(stack), network.config().text_width), 0, position_offset, count);
}

/// [batch * L, width] in any shape, to [batch, heads, L, width / heads].
Value split_heads(const Value& x, std::int64_t batch, int heads) {
  return transpose(reshape(x, {batch, -1, heads, x.dim(-1) / heads}), 1, 2);
}

Value merge_heads(const Value& x, const Shape& shape) { return reshape(transpose(x, 1, 2), shape); }

SelfAttention sequence_attention(int heads, const AttentionOptions& options) {
  return [=](int, const Qkv& qkv) {
    const std::int64_t batch = qkv[0].dim(0);
    const Qkv split = {split_heads(qkv[0], batch, heads), split_heads(qkv[1], batch, heads),
                       split_heads(qkv[2], batch, heads)};
    return merge_heads(attention(split[0], split[1], split[2], options), qkv[0].shape());
  };
}

SelfAttention step_attention(Network& network, const ops::SearchState& search) {
  return [&network, &search](int layer, const Qkv& qkv) {
    const std::int64_t rows = qkv[0].dim(0), heads = network.config().decoder.heads, width = qkv[0].dim(1) / heads;
    const Shape row_shape = {rows, heads, width}, cache_shape = {rows, heads, search.tokens.dim(1), width};
    Graph& graph = network.graph();
    const Value keys = graph.state(fmt::format("keys.{}", layer), network.dtype(), cache_shape);
    const Value values = graph.state(fmt::format("values.{}", layer), network.dtype(), cache_shape);
    const Qkv split = {reshape(qkv[0], row_shape), reshape(qkv[1], row_shape), reshape(qkv[2], row_shape)};
    const ops::CachedAttention result =
        ops::cached_attention(split[0], split[1], split[2], keys, values, search.position, search.ancestors,
                              1 / std::sqrt(static_cast<double>(width)));
    graph.update(keys, result.keys);
    graph.update(values, result.values);
    return reshape(result.out, qkv[0].shape());
  };
}

/// Ends the attention sublayer `name`: projection, residual and norm.
Value add_attended(Network& network, const std::string& name, const Value& x, const Value& attended) {
  return network.norm(name + "_layer_norm", x + network.dense(name + ".out_proj", attended, x.dim(-1)));
}

/// Rows that share an entry of the memory are one sequence of queries, so its keys are read once for them all.
Value attend_memory(const Value& queries, const Memory& memory, int layer, int heads) {
  const Value keys = entry_of(memory.keys_values, 2 * layer), values = entry_of(memory.keys_values, 2 * layer + 1);
  const Value q = split_heads(queries, keys.dim(0), heads);
  return merge_heads(attention(q, keys, values, {.key_lengths = memory.lengths}), queries.shape());
}

/// `x` has its positions added already. The encoder has no `memory`.
Value run_stack(Network& network, Stack stack, Value x, const SelfAttention& attend, const Memory& memory = {}) {
  const TextStack& sizes = stack == Stack::encoder ? network.config().encoder : network.config().decoder;
  const std::int64_t width = x.dim(-1);
  x = network.norm(stack_prefix(stack) + "layernorm_embedding", x);
  for (int layer = 0; layer < sizes.layers; ++layer) {
    const std::string prefix = layer_prefix(stack, layer), own = prefix + "self_attn";
    const Qkv qkv = {network.dense(own + ".q_proj", x, width), network.dense(own + ".k_proj", x, width),
                     network.dense(own + ".v_proj", x, width)};
    x = add_attended(network, own, x, attend(layer, qkv));
    if (memory.keys_values) {
      const Value queries = network.dense(prefix + "encoder_attn.q_proj", x, width);
      x = add_attended(network, prefix + "encoder_attn", x, attend_memory(queries, memory, layer, sizes.heads));
    }
    x = network.norm(prefix + "final_layer_norm", x + network.feed_forward(prefix, x, sizes.ffn_width));
  }
  return x;
}

}  // namespace

int position_count(const WeightNames& names, Stack stack) {
  return names.rows(position_table_name(stack)) - position_offset;
}

Value embed_tokens(Network& network, Stack stack, const Value& ids) {
  const WeightNames& names = network.names();
  const int width = network.config().text_width;
  const std::string table =
      stack == Stack::encoder ? names.token_table() : names.own_or_token_table(decoder_table_name);
  const Value rows = gather(network.table(table, width), ids);
  return network.config().scale_embedding ? rows * std::sqrt(width) : rows;
}

Value encode_text(Network& network, const Value& embeddings, const Value& lengths) {
  const Value x = embeddings + position_rows(network, Stack::encoder, embeddings.dim(1));
  const int heads = network.config().encoder.heads;
  return run_stack(network, Stack::encoder, x, sequence_attention(heads, {.key_lengths = lengths}));
}

Value memory_keys_values(Network& network, const Value& encoded) {
  const TextStack& sizes = network.config().decoder;
  const std::int64_t width = encoded.dim(2);
  std::vector<Value> weights, biases;
  for (int layer = 0; layer < sizes.layers; ++layer) {
    for (const char* part : {"encoder_attn.k_proj", "encoder_attn.v_proj"}) {
      const std::string name = layer_prefix(Stack::decoder, layer) + part;
      weights.push_back(network.weight(name + ".weight", {width, width}));
      biases.push_back(network.weight(name + ".bias", {width}));
    }
  }
  const Value all_weights = concat(weights, 0);
  const Value all = linear(encoded, all_weights, concat(biases, 0));
  const Shape split = {encoded.dim(0), encoded.dim(1), 2 * sizes.layers, sizes.heads, width / sizes.heads};
  return transpose(reshape(all, split), {2, 0, 3, 1, 4});
}

Value decode_sequences(Network& network, const Value& embeddings, const Memory& memory) {
  const Value x = embeddings + position_rows(network, Stack::decoder, embeddings.dim(1));
  const int heads = network.config().decoder.heads;
  return run_stack(network, Stack::decoder, x, sequence_attention(heads, {.causal = true}), memory);
}

Value decode_step(Network& network, const ops::SearchState& search, const Memory& memory) {
  const Value positions = position_rows(network, Stack::decoder, position_count(network.names(), Stack::decoder));
  const Value tokens = embed_tokens(network, Stack::decoder, search.last);
  const Value x = tokens + gather(positions, search.position);
  return run_stack(network, Stack::decoder, x, step_attention(network, search), memory);
}

Value token_logits(Network& network, const Value& hidden) {
  const Value head = network.table(network.names().own_or_token_table(head_name), hidden.dim(-1));
  Value bias;
  if (network.names().contains(logit_bias_name)) {
    bias = squeeze(network.weight(logit_bias_name, {1, head.dim(0)}), 0);
  }
  return cast(linear(hidden, head, bias), DType::f32);
}

}  // namespace pumice::florence2
