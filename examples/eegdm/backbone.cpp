#include "eegdm/backbone.h"

#include <cmath>

#include <pumice/signal_ops.h>

#include "eegdm/s4d.h"

namespace pumice::eegdm {
namespace {

/// A classifier's checkpoint holds it further down.
nn::Scope backbone_scope(const nn::Scope& model) {
  return model.contains("extractor.model.label_embed.weight") ? model / "extractor.model" : model;
}

/// [channels, 4 width]
Value conditioning(const nn::Scope& backbone, const Value& step, std::int64_t channels) {
  const auto embedded = [&](const char* name, const Value& x) {
    return silu(nn::linear(backbone / name / 2, silu(nn::linear(backbone / name / 0, x))));
  };
  const Value labels = backbone.param("label_embed.weight", {channels, nn::any_size});
  const std::int64_t pairs = labels.dim(1) / 2;
  const Value rates = exp(iota(step.graph(), DType::f32, pairs) * (-std::log(1e4) / static_cast<double>(pairs - 1)));
  const Value angles = cast(step, DType::f32) * rates;
  return embedded("t_embed_in", concat({sin(angles), cos(angles)}, 0)) + embedded("label_embed_in", labels);
}

/// Linear layers side by side, from [signals, width, L] to [signals, L, width for each]. With a weight for each signal,
/// the product reads its operand in place.
Value linears_over_planes(const std::vector<nn::Scope>& layers, const Value& planes) {
  const std::int64_t width = planes.dim(1);
  std::vector<Value> weights, biases;
  for (const nn::Scope& layer : layers) {
    weights.push_back(layer.param("weight", {width, width}));
    biases.push_back(layer.param("bias", {width}));
  }
  const Value weight = transpose(concat(weights, 0), 0, 1);
  return matmul(transpose(planes, 1, 2), broadcast_to(weight, {planes.dim(0), width, weight.dim(1)})) +
         concat(biases, 0);
}

/// The two halves of a block's state-space layer, each [B, channels, width, L], for x [B channels, L, width].
std::vector<Value> filtered_halves(const nn::Scope& block, const Value& x, const Value& condition) {
  const std::int64_t length = x.dim(1), width = x.dim(2);
  const S4dFilters s4d = s4d_filters(block / "layer", 2 * width, length);
  // This product leaves time as the last axis, as the convolution wants it.
  const Value u = matmul(block.param("pre_layer.weight", {2 * width, width}),
                         transpose(nn::layer_norm(block / "prenorm1", x), 1, 2));
  const Value y =
      reshape(fft_conv1d(u, x.graph().constant(s4d.taps), length - 1), {-1, condition.dim(0), 2 * width, length});
  // The conditioning and the bias are the same at every time, so filtering them only scales the response to ones.
  const Value level = unsqueeze(nn::linear(block / "pre_layer", nn::linear(block / "cond_linear", condition)), 2);
  const Value response = x.graph().constant(s4d.response_to_ones);
  const auto half = [&](std::int64_t first) {
    return crop(y, 2, first, width) + crop(level, 1, first, width) * crop(response, 0, first, width);
  };
  return {half(0), half(width)};
}

}  // namespace

nn::Scope model_scope(const Graph& graph, const Weights& weights) {
  const nn::Scope root(graph, weights), averaged = root / "ema.ema_model";
  return backbone_scope(averaged).contains("label_embed.weight") ? averaged : root;
}

std::int64_t channel_count(const Weights& weights) {
  return backbone_scope(model_scope(Graph(), weights)).param("label_embed.weight", {nn::any_size, nn::any_size}).dim(0);
}

BackboneResult run_backbone(const nn::Scope& model, const Value& signal, const Value& step) {
  const nn::Scope backbone = backbone_scope(model), blocks = backbone / "layers";
  const std::int64_t length = signal.dim(2);
  const Value condition = conditioning(backbone, step, signal.dim(1));
  const Value gains = squeeze(backbone.param("in_layer.0.weight", {nn::any_size, 1}), 1);
  const std::int64_t width = gains.dim(0);
  const Value x = relu(reshape(signal, {-1, length, 1}) * gains + backbone.param("in_layer.0.bias", gains.shape()));
  // The stream and the sum of the skips lie side by side, so that one product adds to both.
  Value sums = pad(x, {0, 0, 0}, {0, 0, width});
  BackboneResult result;
  for (bool is_last = false; !is_last;) {
    const std::int64_t index = std::ssize(result.gates);
    is_last = !(blocks / (index + 1)).contains("pre_layer.weight");
    const std::vector<Value> halves = filtered_halves(blocks / index, crop(sums, 2, 0, width), condition);
    result.gates.push_back(sigmoid(halves[0]));
    const Value z = reshape(result.gates.back() * tanh(halves[1]), {x.dim(0), x.dim(2), length});
    const nn::Scope next = blocks / index / "linear_next", skip = blocks / index / "linear_skip";
    sums = is_last ? linears_over_planes({skip}, z) + crop(sums, 2, width, width)
                   : linears_over_planes({next, skip}, z) + sums;
  }
  const Value hidden = relu(nn::linear(backbone / "out_layer.0", sums));
  result.prediction = reshape(nn::linear(backbone / "out_layer.2", hidden, {.width = 1}), signal.shape());
  return result;
}

Graph build_predictor(const Weights& weights, std::int64_t batch, std::int64_t length) {
  Graph graph("eegdm predict");
  const Value signal = graph.input("signal", DType::f32, {batch, channel_count(weights), length});
  graph.output("prediction",
               run_backbone(model_scope(graph, weights), signal, graph.input("step", DType::i32, {})).prediction);
  return graph;
}

}  // namespace pumice::eegdm
