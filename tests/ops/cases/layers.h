#pragma once

// Layers with random weights, for the cases that chain ops as a model does.

#include "ops/harness.h"

namespace pumice::test {

inline Value dense_layer(CaseGraph& c, const Value& x, std::int64_t width) {
  const Value weight = c.weight({width, x.dim(-1)});
  return linear(x, weight, c.weight({width}));
}

inline Value norm_layer(CaseGraph& c, const Value& x) {
  const Value gain = c.weight({x.dim(-1)});
  return layer_norm(x, gain, c.weight({x.dim(-1)}));
}

inline Value conv_layer(CaseGraph& c, const Value& x, std::int64_t width, Size2d kernel, const Conv2dOptions& options) {
  const Value weight = c.weight({width, x.dim(1) / options.groups, kernel.height, kernel.width});
  return conv2d(x, weight, c.weight({width}), options);
}

}  // namespace pumice::test
