#include "models/florence2/graphs.h"

#include <pumice/generate.h>

#include "core/check.h"
#include "models/florence2/bart.h"
#include "models/florence2/config.h"
#include "models/florence2/search_settings.h"
#include "models/florence2/vision.h"

namespace pumice::florence2 {
namespace {

nn::Scope new_graph(const char* name, const Config& config, const WeightSource& weights, DType dtype = DType::f32) {
  check_config(config);
  return model_scope(Graph(name), weights, {.dtype = dtype});
}

Value cross_cache_input(const Config& config, const nn::Scope& model, const EncoderShape& shape) {
  const TextStack& decoder = config.decoder;
  const int head_width = config.text_width / decoder.heads;
  return model.graph().input("cross_cache", model.options().dtype,
                             {shape.batch, 2 * decoder.layers, decoder.heads, shape.length, head_width});
}

Value sequence_input(const Config& config, const nn::Scope& model, const char* name, int batch, int length) {
  PUMICE_CHECK(batch > 0 && length > 0, "{}: the batch and length must be positive, not {} and {}", name, batch,
               length);
  return model.graph().input(name, model.options().dtype, {batch, length, config.text_width});
}

}  // namespace

Graph vision_graph(const Config& config, const WeightSource& weights, int batch, Size size) {
  PUMICE_CHECK(batch > 0 && size.width > 0 && size.height > 0,
               "vision_graph: the batch and size must be positive, not {} and {}x{}", batch, size.width, size.height);
  const nn::Scope model = new_graph("vision", config, weights);
  const Value pixels = model.graph().input("pixel", DType::f32, {batch, 3, size.height, size.width});
  model.graph().output("image_features", image_tokens(config, model, transpose(pixels, {0, 2, 3, 1})));
  return model.graph();
}

Graph encoder_graph(const Config& config, const WeightSource& weights, int batch, int length) {
  const nn::Scope model = new_graph("encoder", config, weights);
  const Value embeddings = sequence_input(config, model, "inputs_embeds", batch, length);
  model.graph().output("encoder_hidden", encode_text(config, model, embeddings, {}));
  return model.graph();
}

Graph decoder_graph(const Config& config, const WeightSource& weights, int batch, int length, int encoder_length) {
  const nn::Scope model = new_graph("decoder", config, weights);
  const Value embeddings = sequence_input(config, model, "decoder_inputs_embeds", batch, length);
  const Value encoded = sequence_input(config, model, "encoder_hidden", batch, encoder_length);
  model.graph().output("hidden",
                       decode_sequences(config, model, embeddings, {cross_keys_values(config, model, encoded), {}}));
  return model.graph();
}

TensorType pixel_type(Size size, PixelForm form) {
  if (form == PixelForm::bytes) return {DType::u8, {size.height, size.width, 3}};
  return {DType::f32, {3, size.height, size.width}};
}

Graph pixel_graph(const Config& config, const WeightSource& weights, DType dtype, const VisionShape& shape) {
  const nn::Scope model = new_graph("vision", config, weights, dtype);
  TensorType type = pixel_type(shape.size, shape.form);
  type.shape.insert(type.shape.begin(), shape.batch);
  const Value given = model.graph().input("pixels", type.dtype, type.shape);
  const Value pixels =
      shape.form == PixelForm::bytes ? normalise_pixels(config, given) : transpose(given, {0, 2, 3, 1});
  model.graph().output("image_features", image_tokens(config, model, cast(pixels, dtype)));
  return model.graph();
}

Graph cross_cache_graph(const Config& config, const WeightSource& weights, DType dtype, const EncoderShape& shape) {
  const nn::Scope model = new_graph("encoder", config, weights, dtype);
  Graph graph = model.graph();
  const Value prompt = graph.input("prompt", DType::i32, {shape.batch, shape.length - shape.image_tokens});
  const Value lengths = graph.input("lengths", DType::i32, {shape.batch});
  Value x = embed_tokens(config, model, Stack::encoder, prompt);
  if (shape.image_tokens > 0) {
    x = concat({sequence_input(config, model, "image_features", shape.batch, shape.image_tokens), x}, 1);
  }
  graph.output("cross_cache", cross_keys_values(config, model, encode_text(config, model, x, lengths)));
  return graph;
}

Graph step_graph(const Config& config, const WeightSource& weights, DType dtype, const StepShape& shape) {
  const nn::Scope model = new_graph("step", config, weights, dtype);
  Graph graph = model.graph();
  SearchConfig widest = with_run_limit(config.search);
  widest.beams = shape.beams;
  widest.sampling = shape.samples ? std::optional(Sampling()) : std::nullopt;
  generate::build_step(graph, {shape.encoder.batch, shape.capacity, widest}, [&](const generate::Step& step) {
    const CrossAttentionCache cross = {cross_cache_input(config, model, shape.encoder), step.key_lengths};
    Value logits = token_logits(model, decode_step(config, model, step.tokens, step.cache, cross));
    if (shape.keep_logits) {
      const Value kept = graph.state("logits", DType::f32, {shape.capacity, logits.dim(1)});
      graph.update(kept, slice_update(kept, logits, reshape(step.cache.position, {}), 0));
    }
    return logits;
  });
  return graph;
}

Graph score_graph(const Config& config, const WeightSource& weights, DType dtype, const ScoreShape& shape) {
  const nn::Scope model = new_graph("score", config, weights, dtype);
  Graph graph = model.graph();
  const CrossAttentionCache cross = {cross_cache_input(config, model, shape.encoder),
                                     graph.input("lengths", DType::i32, {shape.encoder.batch})};
  const Value tokens = graph.input("tokens", DType::i32, {shape.rows, shape.length});
  const Value targets = graph.input("targets", DType::i32, {shape.rows, shape.length});
  const Value hidden = decode_sequences(config, model, embed_tokens(config, model, Stack::decoder, tokens), cross);
  graph.output("losses", softmax_cross_entropy(token_logits(model, hidden), targets, {.ignore_index = ignored_target}));
  return graph;
}

}  // namespace pumice::florence2
