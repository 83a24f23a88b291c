#include <pumice/nn.h>

#include "core/check.h"
#include "nn/joined_linear.h"

namespace pumice::nn {
namespace {

/// The size of the axis of `x` that holds the channels: 1, or -1 for the last.
std::int64_t input_channels(const Scope& layer, const Value& x, int axis) {
  PUMICE_CHECK(x, "layer '{}': x is an empty Value", layer.path());
  PUMICE_CHECK(x.rank() > std::max(axis, 0), "layer '{}': x is {}, which has no channels", layer.path(),
               to_string(x.type()));
  return x.dim(axis);
}

Value bias_for(const Scope& layer, std::int64_t width, const LayerOptions& options) {
  return options.bias ? layer.param("bias", {width}) : Value();
}

std::int64_t channels_in_group(const Scope& layer, std::int64_t channels, std::int64_t groups) {
  PUMICE_CHECK(groups > 0 && (channels == any_size || channels % groups == 0),
               "layer '{}': the channels cannot be divided into {} groups", layer.path(), groups);
  return channels == any_size ? any_size : channels / groups;
}

struct Filters {
  Value weight, bias;
};

/// [C_out, C_in / groups, taps...], with `axes` axes of taps.
Filters filters_of(const Scope& layer, const Value& x, int axes, std::int64_t groups, const LayerOptions& options) {
  Shape shape = {options.width, channels_in_group(layer, input_channels(layer, x, 1), groups)};
  shape.resize(2 + axes, any_size);
  const Value weight = layer.param("weight", shape);
  return {weight, bias_for(layer, weight.dim(0), options)};
}

/// [C_in, C_out / groups, taps...]
Filters transposed_filters_of(const Scope& layer, const Value& x, int axes, std::int64_t groups,
                              const LayerOptions& options) {
  Shape shape = {input_channels(layer, x, 1), channels_in_group(layer, options.width, groups)};
  shape.resize(2 + axes, any_size);
  const Value weight = layer.param("weight", shape);
  return {weight, bias_for(layer, weight.dim(1) * groups, options)};
}

Filters gain_and_bias(const Scope& layer, const Value& x, int axis) {
  const Shape shape = {input_channels(layer, x, axis)};
  return {layer.param("weight", shape), layer.param("bias", shape)};
}

}  // namespace

Value linear(const Scope& layer, const Value& x, const LayerOptions& options) {
  const Value weight = layer.param("weight", {options.width, input_channels(layer, x, -1)});
  const Value y = pumice::linear(x, weight, bias_for(layer, weight.dim(0), options));
  return layer.options().after_linear ? layer.options().after_linear(layer, x, y) : y;
}

Value joined_linear(const std::vector<Scope>& layers, const Value& x, std::int64_t width) {
  std::vector<Value> weights, biases;
  for (const Scope& layer : layers) {
    weights.push_back(layer.param("weight", {width, input_channels(layer, x, -1)}));
    biases.push_back(layer.param("bias", {width}));
  }
  const Value weight = concat(weights, 0);
  Value joined = pumice::linear(x, weight, concat(biases, 0));
  const auto& after_linear = layers.front().options().after_linear;
  if (!after_linear) return joined;
  std::vector<Value> parts = split(joined, std::vector(layers.size(), width), -1);
  for (std::size_t i = 0; i < parts.size(); ++i) parts[i] = after_linear(layers[i], x, parts[i]);
  return concat(parts, -1);
}

Value conv1d(const Scope& layer, const Value& x, const Conv1dOptions& window, const LayerOptions& options) {
  const auto [weight, bias] = filters_of(layer, x, 1, window.groups, options);
  return pumice::conv1d(x, weight, bias, window);
}

Value conv2d(const Scope& layer, const Value& x, const Conv2dOptions& window, const LayerOptions& options) {
  const auto [weight, bias] = filters_of(layer, x, 2, window.groups, options);
  return pumice::conv2d(x, weight, bias, window);
}

Value conv_transpose1d(const Scope& layer, const Value& x, const ConvTranspose1dOptions& window,
                       const LayerOptions& options) {
  const auto [weight, bias] = transposed_filters_of(layer, x, 1, window.groups, options);
  return pumice::conv_transpose1d(x, weight, bias, window);
}

Value conv_transpose2d(const Scope& layer, const Value& x, const ConvTranspose2dOptions& window,
                       const LayerOptions& options) {
  const auto [weight, bias] = transposed_filters_of(layer, x, 2, window.groups, options);
  return pumice::conv_transpose2d(x, weight, bias, window);
}

Value layer_norm(const Scope& layer, const Value& x, const NormOptions& options) {
  const auto [gain, bias] = gain_and_bias(layer, x, -1);
  return pumice::layer_norm(x, gain, bias, options);
}

Value group_norm(const Scope& layer, const Value& x, std::int64_t groups, const NormOptions& options) {
  const auto [gain, bias] = gain_and_bias(layer, x, 1);
  return pumice::group_norm(x, groups, gain, bias, options);
}

Value batch_norm(const Scope& layer, const Value& x, const NormOptions& options) {
  const auto [gain, bias] = gain_and_bias(layer, x, 1);
  const Value running_mean = layer.param("running_mean", gain.shape());
  return pumice::batch_norm(x, running_mean, layer.param("running_var", gain.shape()), gain, bias, options);
}

Value embedding(const Scope& layer, const Value& ids, std::int64_t width) {
  return gather(layer.param("weight", {any_size, width}), ids);
}

}  // namespace pumice::nn
