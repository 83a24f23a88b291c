#include "whisper/network.h"

#include <map>
#include <vector>

namespace pumice::whisper {
namespace {

std::vector<nn::Scope> layers_of(const nn::Scope& stack) {
  std::vector<nn::Scope> layers = {stack / "layers" / 0};
  for (int i = 1; (stack / "layers" / i).contains("fc1.weight"); ++i) layers.push_back(stack / "layers" / i);
  return layers;
}

Value queries(const nn::Scope& attention, const Value& x) { return nn::linear(attention / "q_proj", x); }
Value keys(const nn::Scope& attention, const Value& x) { return nn::linear(attention / "k_proj", x, {.bias = false}); }
Value values(const nn::Scope& attention, const Value& x) { return nn::linear(attention / "v_proj", x); }

/// Adds the sublayer `name` to x. `attend` gets its scope and the normalised x.
template <class Attend>
Value plus_attention(const nn::Scope& layer, const std::string& name, const Value& x, Attend attend) {
  const Value normalised = nn::layer_norm(layer / (name + "_layer_norm"), x);
  return x + nn::linear(layer / name / "out_proj", attend(layer / name, normalised));
}

Value plus_feed_forward(const nn::Scope& layer, const Value& x) {
  return x + nn::linear(layer / "fc2", gelu(nn::linear(layer / "fc1", nn::layer_norm(layer / "final_layer_norm", x))));
}

}  // namespace

Graph encoder_graph(const nn::Scope& model, int heads, int decoder_heads) {
  Graph graph = model.graph();
  const nn::Scope encoder = model / "model.encoder";
  const Value filters = encoder.param("conv1.weight", {nn::any_size, nn::any_size, 3});
  const Value positions = encoder.param("embed_positions.weight", {nn::any_size, filters.dim(0)});
  Value x = cast(graph.input("spectrogram", DType::f32, {1, filters.dim(1), 2 * positions.dim(0)}), filters.dtype());
  x = gelu(nn::conv1d(encoder / "conv1", x, {.padding = 1}));
  x = gelu(nn::conv1d(encoder / "conv2", x, {.stride = 2, .padding = 1}));
  x = transpose(x, 1, 2) + positions;
  for (const nn::Scope& layer : layers_of(encoder)) {
    x = plus_attention(layer, "self_attn", x, [&](const nn::Scope& own, const Value& h) {
      return nn::attention(queries(own, h), keys(own, h), values(own, h), heads);
    });
    x = plus_feed_forward(layer, x);
  }
  x = nn::layer_norm(encoder / "layer_norm", x);

  // These are the same at every step of decoding, so they are computed here, once.
  for (const nn::Scope& layer : layers_of(model / "model.decoder")) {
    const nn::Scope cross = layer / "encoder_attn";
    graph.output(cross.path() + ".keys", nn::split_heads(keys(cross, x), decoder_heads));
    graph.output(cross.path() + ".values", nn::split_heads(values(cross, x), decoder_heads));
  }
  return graph;
}

Graph step_graph(const nn::Scope& model, const Graph& encoder, int heads, const SearchConfig& search) {
  Graph graph = model.graph();
  std::map<std::string, Value> heard;
  for (const auto& [name, output] : encoder.outputs()) heard[name] = graph.input(name, output.dtype(), output.shape());

  const nn::Scope decoder = model / "model.decoder";
  const Value positions = decoder.param("embed_positions.weight", {nn::any_size, nn::any_size});
  // transformers stops at as many tokens as there are positions, the start token included.
  const generate::StepOptions options = {.capacity = static_cast<int>(positions.dim(0)) - 1, .search = search};
  generate::build_step(graph, options, [&](const generate::Step& step) {
    Value x = nn::embedding(decoder / "embed_tokens", step.tokens) + gather(positions, step.cache.position);
    for (const nn::Scope& layer : layers_of(decoder)) {
      x = plus_attention(layer, "self_attn", x, [&](const nn::Scope& own, const Value& h) {
        return nn::cached_attention(own, queries(own, h), keys(own, h), values(own, h), heads, step.cache);
      });
      x = plus_attention(layer, "encoder_attn", x, [&](const nn::Scope& cross, const Value& h) {
        return nn::cross_attention(queries(cross, h), heard[cross.path() + ".keys"], heard[cross.path() + ".values"]);
      });
      x = plus_feed_forward(layer, x);
    }
    // The head is tied to the embedding, unless a fine-tune stores its own.
    const nn::Scope head = model.contains("proj_out.weight") ? model / "proj_out" : decoder / "embed_tokens";
    return nn::linear(head, nn::layer_norm(decoder / "layer_norm", x), {.bias = false});
  });
  return graph;
}

}  // namespace pumice::whisper
