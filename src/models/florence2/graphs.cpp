#include "models/florence2/graphs.h"

#include "core/check.h"
#include "models/florence2/bart.h"
#include "models/florence2/vision.h"
#include "text/search.h"

namespace pumice::florence2 {
namespace {

Value normalise_pixels(Network& network, const Value& bytes) {
  const Config& config = network.config();
  std::vector<float> scales, shifts;
  for (int channel = 0; channel < 3; ++channel) {
    scales.push_back(1 / (255 * config.pixel_deviation[channel]));
    shifts.push_back(-config.pixel_mean[channel] / config.pixel_deviation[channel]);
  }
  const Value scale = network.graph().constant(Tensor({3}, scales));
  const Value shift = network.graph().constant(Tensor({3}, shifts));
  return cast(bytes, DType::f32) * scale + shift;
}

Memory memory_inputs(Network& network, const MemoryShape& shape) {
  const TextStack& decoder = network.config().decoder;
  const int head_width = network.config().text_width / decoder.heads;
  return {network.graph().input("memory", network.dtype(),
                                {2 * decoder.layers, shape.batch, decoder.heads, shape.length, head_width}),
          network.graph().input("lengths", DType::i32, {shape.batch})};
}

Value sequence_input(Network& network, const char* name, int batch, int length) {
  PUMICE_CHECK(batch > 0 && length > 0, "{}: the batch and length must be positive, not {} and {}", name, batch,
               length);
  return network.graph().input(name, network.dtype(), {batch, length, network.config().text_width});
}

}  // namespace

Graph vision_graph(const Config& config, const WeightSource& weights, int batch, Size size) {
  PUMICE_CHECK(batch > 0 && size.width > 0 && size.height > 0,
               "vision_graph: the batch and size must be positive, not {} and {}x{}", batch, size.width, size.height);
  Network network({config, weights}, "vision");
  const Value pixels = network.graph().input("pixel", DType::f32, {batch, 3, size.height, size.width});
  network.graph().output("image_features", image_tokens(network, transpose(pixels, {0, 2, 3, 1})));
  return network.graph();
}

Graph encoder_graph(const Config& config, const WeightSource& weights, int batch, int length) {
  Network network({config, weights}, "encoder");
  const Value embeddings = sequence_input(network, "inputs_embeds", batch, length);
  network.graph().output("encoder_hidden", encode_text(network, embeddings, {}));
  return network.graph();
}

Graph decoder_graph(const Config& config, const WeightSource& weights, int batch, int length, int encoder_length) {
  Network network({config, weights}, "decoder");
  const Value embeddings = sequence_input(network, "decoder_inputs_embeds", batch, length);
  const Value encoded = sequence_input(network, "encoder_hidden", batch, encoder_length);
  network.graph().output("hidden", decode_sequences(network, embeddings, {memory_keys_values(network, encoded), {}}));
  return network.graph();
}

TensorType pixel_type(Size size, PixelForm form) {
  if (form == PixelForm::bytes) return {DType::u8, {size.height, size.width, 3}};
  return {DType::f32, {3, size.height, size.width}};
}

Graph pixel_graph(const Blueprint& blueprint, const VisionShape& shape) {
  Network network(blueprint, "vision");
  TensorType type = pixel_type(shape.size, shape.form);
  type.shape.insert(type.shape.begin(), shape.batch);
  const Value given = network.graph().input("pixels", type.dtype, type.shape);
  const Value pixels =
      shape.form == PixelForm::bytes ? normalise_pixels(network, given) : transpose(given, {0, 2, 3, 1});
  network.graph().output("image_features", image_tokens(network, cast(pixels, network.dtype())));
  return network.graph();
}

Graph memory_graph(const Blueprint& blueprint, const MemoryShape& shape) {
  Network network(blueprint, "encoder");
  Graph& graph = network.graph();
  const Value prompt = graph.input("prompt", DType::i32, {shape.batch, shape.length - shape.image_tokens});
  const Value lengths = graph.input("lengths", DType::i32, {shape.batch});
  Value x = embed_tokens(network, Stack::encoder, prompt);
  if (shape.image_tokens > 0) {
    x = concat({sequence_input(network, "image_features", shape.batch, shape.image_tokens), x}, 1);
  }
  graph.output("memory", memory_keys_values(network, encode_text(network, x, lengths)));
  return graph;
}

Graph step_graph(const Blueprint& blueprint, const StepShape& shape) {
  Network network(blueprint, "step");
  Graph& graph = network.graph();
  const Memory memory = memory_inputs(network, shape.memory);
  const ops::SearchState search = text::declare_search(graph, shape.memory.batch, shape.beams, shape.capacity);
  const Value logits = token_logits(network, decode_step(network, search, memory));
  if (shape.keep_logits) graph.output("logits", logits);
  text::advance_search(graph, search, logits);
  return graph;
}

Graph score_graph(const Blueprint& blueprint, const ScoreShape& shape) {
  Network network(blueprint, "score");
  Graph& graph = network.graph();
  const Memory memory = memory_inputs(network, shape.memory);
  const Value tokens = graph.input("tokens", DType::i32, {shape.rows, shape.length});
  const Value targets = graph.input("targets", DType::i32, {shape.rows, shape.length});
  const Value hidden = decode_sequences(network, embed_tokens(network, Stack::decoder, tokens), memory);
  graph.output("losses",
               softmax_cross_entropy(token_logits(network, hidden), targets, {.ignore_index = ignored_target}));
  return graph;
}

}  // namespace pumice::florence2
