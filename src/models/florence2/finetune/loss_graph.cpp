#include "models/florence2/finetune/loss_graph.h"

#include "core/check.h"
#include "models/florence2/bart.h"
#include "models/florence2/config.h"
#include "models/florence2/graphs.h"
#include "models/florence2/vision.h"
#include "ops/lora.h"

namespace pumice::florence2::finetuning {
namespace {

/// A larger batch would hold gigabytes of the vision tower's activations.
constexpr int largest_batch_kept_whole = 2;

Value image_input(const Config& config, const nn::Scope& model, const BatchShape& shape) {
  const Size size = shape.image_size;
  if (shape.takes_features) {
    const int tokens = image_token_count(config, WeightNames(model.weights()), size);
    return model.graph().input("images", shape.dtype, {shape.batch, tokens, config.text_width});
  }
  const Value bytes = model.graph().input("images", DType::u8, {shape.batch, size.height, size.width, 3});
  return image_tokens(config, model, cast(normalise_pixels(config, bytes), shape.dtype));
}

Value summed_loss(const Config& config, const nn::Scope& model, const BatchShape& shape) {
  Graph graph = model.graph();
  const Value image = image_input(config, model, shape);
  const Value prompt = graph.input("prompt", DType::i32, {shape.batch, shape.prompt_tokens});
  const Value lengths = graph.input("prompt_lengths", DType::i32, {shape.batch}) + image.dim(1);
  const Value embedded = concat({image, embed_tokens(config, model, Stack::encoder, prompt)}, 1);
  const CrossAttentionCache cross = {{}, lengths, encode_text(config, model, embedded, lengths)};

  const Value tokens = graph.input("tokens", DType::i32, {shape.batch, shape.answer_tokens});
  const Value targets = graph.input("targets", DType::i32, tokens.shape());
  const Value hidden = decode_sequences(config, model, embed_tokens(config, model, Stack::decoder, tokens), cross);
  return softmax_cross_entropy(token_logits(model, hidden, shape.dtype), targets,
                               {.ignore_index = ignored_target, .reduction = Reduction::sum});
}

/// x, the weight, and perhaps the bias.
std::vector<Value> linear_operands(const Value& y) {
  PUMICE_ASSERT(y.node().op() == "linear");
  return y.node().inputs();
}

}  // namespace

std::map<std::string, Shape> linear_layers(const Config& config, const WeightSource& weights, Size image_size) {
  check_config(config);
  std::map<std::string, Shape> layers;
  const auto record = [&](const nn::Scope& layer, const Value& x, const Value& y) {
    layers[layer.path()] = {y.dim(-1), x.dim(-1)};
    return y;
  };
  summed_loss(config, model_scope(Graph(), weights, {.after_linear = record}), {1, image_size, 1, 1});
  return layers;
}

Graph loss_graph(const Config& config, const WeightSource& weights, const AdapterLayout& layout,
                 const BatchShape& shape, std::optional<MinimizeOptions> training) {
  Graph graph(training ? "training" : "validation");
  const Value adapter = graph.state("adapter", DType::f32, {layout.size}), narrowed = cast(adapter, shape.dtype);
  const auto factor = [&](std::int64_t start, const Shape& sizes) {
    return reshape(crop(narrowed, 0, start, element_count(sizes)), sizes);
  };
  // What is cheap to compute again is left out, and so is the largest of all: the inside of the vision tower's MLPs.
  std::vector<Value> checkpoints{narrowed};
  const auto adapt = [&](const nn::Scope& layer, const Value& x, Value y) {
    if (const auto found = layout.layers.find(layer.path()); found != layout.layers.end()) {
      const Factors& factors = found->second;
      const Value a = factor(factors.a_start, factors.a), b = factor(factors.b_start, factors.b);
      const std::vector<Value> frozen = linear_operands(y);
      const Value merged = checkpoints.emplace_back(frozen[1] + matmul(b, a) * layout.scale);
      y = ops::lora_linear(x, merged, a, b, layout.scale);
      if (frozen.size() == 3) y = y + frozen[2];
    }
    if (!layer.path().ends_with(".ffn.fc1")) checkpoints.push_back(y);
    return y;
  };
  const Value loss =
      summed_loss(config, model_scope(graph, weights, {.dtype = shape.dtype, .after_linear = adapt}), shape);
  graph.output("loss", loss);
  if (!training) return graph;

  if (layout.changes_vision && shape.batch > largest_batch_kept_whole) {
    for (const Node& node : graph.nodes()) {
      if (node.op() == "layer_norm") checkpoints.push_back(node.input(0));
    }
    training->backward.checkpoints = checkpoints;
  }
  const Value weighted = loss * graph.input("weight", DType::f32, {});
  graph.output("updated", minimize(weighted, {adapter}, graph.input("rate", DType::f32, {}), *training).updated);
  return graph;
}

}  // namespace pumice::florence2::finetuning
