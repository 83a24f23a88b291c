// The latent fusion transformer, which reads how much each of the backbone's gates varies.

#include "eegdm/backbone.h"

namespace pumice::eegdm {
namespace {

constexpr std::int64_t attention_heads = 8;

/// A gate [B, channels, width, L] as tokens [B windows, channels, width]: its standard deviation in each window.
Value gate_tokens(const Value& gate, std::int64_t windows) {
  const Value parts = reshape(gate, {gate.dim(0), gate.dim(1), gate.dim(2), windows, -1});
  const Value centred = parts - mean(parts, -1, true);
  const Value deviations = sqrt(sum(centred * centred, -1) / (parts.dim(-1) - 1));
  return reshape(transpose(deviations, {0, 3, 1, 2}), {-1, gate.dim(1), gate.dim(2)});
}

/// PyTorch's MultiheadAttention.
Value multihead_attention(const nn::Scope& layer, const Value& x, const Value& source) {
  const std::int64_t width = x.dim(2);
  const Value weight = layer.param("in_proj_weight", {3 * width, width}),
              bias = layer.param("in_proj_bias", {3 * width});
  const auto projected = [&](const Value& tokens, int part) {
    return linear(tokens, crop(weight, 0, part * width, width), crop(bias, 0, part * width, width));
  };
  return nn::linear(layer / "out_proj",
                    nn::attention(projected(x, 0), projected(source, 1), projected(source, 2), attention_heads));
}

/// x + f(LayerNorm(x)), where f is an MLP, or attention to `source` or else to x.
Value with_sublayer(const nn::Scope& block, std::int64_t index, const Value& x, const Value& source = {}) {
  const nn::Scope layer = block / "layers" / index;
  const Value h = nn::layer_norm(block / "norms" / index, x);
  if (layer.contains("0.weight")) return x + nn::linear(layer / 2, gelu(nn::linear(layer / 0, h)));
  return x + multihead_attention(layer, h, source ? source : h);
}

}  // namespace

Graph build_classifier(const Weights& weights, std::int64_t batch, std::int64_t length) {
  Graph graph("eegdm classify");
  const nn::Scope model = model_scope(graph, weights), stack = model / "classifier.stack";
  const Value start = model.param("decoder.cls_token", {1, 1, nn::any_size, nn::any_size, nn::any_size});
  const std::int64_t windows = start.dim(2), tokens = start.dim(3), width = start.dim(4);
  const Value signal = graph.input("signal", DType::f32, {batch, channel_count(weights), length});
  const std::vector<Value> gates = run_backbone(model, signal, full(graph, DType::i32, {}, 1)).gates;

  Value x = reshape(broadcast_to(start, {batch, 1, windows, tokens, width}), {batch * windows, tokens, width});
  for (std::int64_t n = 0; n < std::ssize(gates); ++n) {
    const nn::Scope block = model / "decoder.tower.0" / n;
    x = with_sublayer(block, 2, with_sublayer(block, 1, with_sublayer(block, 0, x), gate_tokens(gates[n], windows)));
  }
  x = reshape(x, {batch, -1, width}) + reshape(model.param("classifier.pos_embed", start.shape()), {-1, width});
  for (std::int64_t n = 0; n == 0 || (stack / "norms" / n).contains("weight"); ++n) x = with_sublayer(stack, n, x);
  graph.output("logits", nn::linear(model / "classifier.linear", mean(x, 1)));
  return graph;
}

}  // namespace pumice::eegdm
