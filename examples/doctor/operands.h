#pragma once

#include <cmath>
#include <string>

#include <pumice/pumice.h>

#include "common/seeded.h"

namespace pumice::doctor {

/// A graph whose operands are seeded, so that every device gets the same.
struct Operands {
  /// In [-scale, scale).
  Value input(const Shape& shape, float scale = 1) {
    const std::string name = std::to_string(inputs.size());
    inputs.set(name, seeded::tensor(shape, ++seed, scale).to(dtype));
    return graph.input(name, dtype, shape);
  }

  /// Scaled so that a layer's outputs are about as large as its inputs.
  Value weight(const Shape& shape) {
    const double fan_in = static_cast<double>(TensorType{dtype, shape}.elements()) / static_cast<double>(shape[0]);
    return graph.constant(seeded::tensor(shape, ++seed, static_cast<float>(std::sqrt(3 / fan_in))).to(dtype));
  }

  DType dtype = DType::f32;
  Graph graph = Graph("doctor");
  NamedTensors inputs = {};
  std::uint32_t seed = 0;
};

}  // namespace pumice::doctor
