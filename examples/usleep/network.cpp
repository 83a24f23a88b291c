#include "usleep/network.h"

#include <cmath>
#include <string>

#include <pumice/ops.h>

#include "common/seeded.h"

namespace pumice::usleep {
namespace {

constexpr std::array<std::int64_t, 12> level_widths{6, 9, 11, 15, 20, 28, 40, 55, 77, 108, 152, 214};
constexpr std::int64_t bottom_width = 302;

/// Keeps the length. An even kernel is padded on the right.
Value convolution(const Value& x, const std::string& name, std::int64_t width, std::int64_t taps) {
  Graph graph = x.graph();
  const Value weight = graph.param(name + ".weight", DType::f32, {width, x.dim(1), taps});
  return conv1d(x, weight, graph.param(name + ".bias", DType::f32, {width}), {.padding = {(taps - 1) / 2, taps / 2}});
}

Value block(const Value& x, const std::string& name, std::int64_t width, std::int64_t taps) {
  const Value y = elu(convolution(x, name + ".conv", width, taps));
  const auto norm = [&](const char* part) { return x.graph().param(name + ".norm." + part, DType::f32, {width}); };
  return batch_norm(y, norm("running_mean"), norm("running_var"), norm("weight"), norm("bias"), {.epsilon = 1e-3});
}

/// One level of the U, with all those below it.
Value level(const Value& x, std::size_t depth) {
  if (depth == level_widths.size()) return block(x, "bottom", bottom_width, 9);
  const std::string index = std::to_string(depth);
  const std::int64_t width = level_widths[depth];
  const Value skip = pad(block(x, "encoder." + index, width, 9), {x.dim(2) % 2}, {0});
  const Value low = level(max_pool1d(skip, 2), depth + 1);
  const Value doubled = interpolate1d(low, 2 * low.dim(2), {.mode = Interpolation::nearest, .align_corners = false});
  const Value up = block(doubled, "upsample." + index, width, 2);
  const Value cropped = crop(up, 2, (up.dim(2) - skip.dim(2) + 1) / 2, skip.dim(2));
  return block(concat({skip, cropped}, 1), "decoder." + index, width, 9);
}

Tensor seeded_weight(const std::string& name, const Shape& shape) {
  std::uint32_t seed = 0;
  for (const char letter : name) seed = seed * 31 + letter;
  // A filter's scale keeps activations near 1, so that every level has a say in the result.
  if (shape.size() == 3) return seeded::tensor(shape, seed, std::sqrt(4 / static_cast<float>(shape[1] * shape[2])));
  const bool near_one = name.ends_with("norm.weight") || name.ends_with("running_var");
  return seeded::tensor(shape, seed, 0.25F, near_one ? 1 : 0);
}

}  // namespace

Graph build_network(std::int64_t recordings, std::int64_t epochs) {
  Graph graph("usleep");
  const Value features = level(graph.input("signal", DType::f32, {recordings, 2, epochs * epoch_samples}), 0);
  const Value pooled = avg_pool1d(tanh(convolution(features, "head.0", 6, 1)), epoch_samples);
  const Value logits = convolution(elu(convolution(pooled, "head.1", 5, 1)), "head.2", 5, 1);
  graph.output("probabilities", softmax(transpose(logits, 1, 2)));
  return graph;
}

NamedTensors seeded_weights() {
  NamedTensors weights;
  for (const Node& node : build_network(1, 1).nodes()) {
    if (node.op() == "param") weights.set(node.name(), seeded_weight(node.name(), node.output().shape()));
  }
  return weights;
}

}  // namespace pumice::usleep
