#pragma once

// Runs graphs on each instruction set that this processor has.

#include <gtest/gtest.h>
#include <pumice/pumice.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "backends/cpu/backend.h"
#include "support/tensors.h"

namespace pumice::cpu {

inline Device open_target(const Simd& simd, int threads = 3) {
  return Device(open_backend(simd, {.threads = threads}));
}

/// A graph whose inputs and constants are seeded normal noise.
class NoiseGraph {
 public:
  Tensor noise(const Shape& shape, DType dtype = DType::f32, float deviation = 1) {
    Tensor tensor(DType::f32, shape);
    std::normal_distribution<float> normal(0, deviation);
    for (float& value : tensor.mutable_values<float>()) value = normal(random_);
    return tensor.to(dtype);
  }

  Value input(const Tensor& tensor) {
    const std::string name = "input" + std::to_string(inputs_.size());
    inputs_.set(name, tensor);
    return graph_.input(name, tensor.dtype(), tensor.shape());
  }
  Value input(const Shape& shape, DType dtype = DType::f32) { return input(noise(shape, dtype)); }

  /// An f32 parameter, stored as the tensor is.
  Value weight(const Tensor& tensor) {
    const std::string name = "weight" + std::to_string(weights_.size());
    weights_.set(name, tensor);
    return graph_.param(name, DType::f32, tensor.shape());
  }
  /// Scaled so that a product with it stays near 1.
  Value weight(const Shape& shape, DType stored = DType::f16) {
    return weight(
        noise(shape, stored, std::sqrt(static_cast<float>(shape[0]) / static_cast<float>(element_count(shape)))));
  }

  void output(const Value& value) { graph_.output("output" + std::to_string(graph_.outputs().size()), value); }

  Executable compile_for(const Device& device, const CompileOptions& options = {}) const {
    return compile(graph_, Parameters(device, weights_), options);
  }
  NamedTensors run(const Device& device, const CompileOptions& options = {}) const {
    return Session(compile_for(device, options)).run(inputs_);
  }
  const NamedTensors& inputs() const { return inputs_; }

 private:
  Graph graph_;
  NamedTensors inputs_, weights_;
  std::mt19937 random_{7};
};

using test::relative_error;

inline bool same_bits(const Tensor& a, const Tensor& b) {
  const auto* bytes = static_cast<const std::byte*>(a.data());
  return a.type() == b.type() && std::equal(bytes, bytes + a.bytes(), static_cast<const std::byte*>(b.data()));
}

/// Every instruction set agrees with the reference backend, and gives the same bits on one thread as on three.
inline void expect_right_on_every_target(const NoiseGraph& graph, double tolerance = 2e-6,
                                         const CompileOptions& options = {}) {
  const NamedTensors expected = graph.run(Device::open("reference"));
  for (const Simd& simd : supported_simd()) {
    const NamedTensors serial = graph.run(open_target(simd, 1), options);
    for (const auto& [name, tensor] : graph.run(open_target(simd), options)) {
      SCOPED_TRACE(std::string(simd.name) + ", " + name + " " + to_string(tensor.type()));
      EXPECT_LT(relative_error(tensor, expected.at(name)), tolerance);
      EXPECT_TRUE(same_bits(tensor, serial.at(name)));
    }
  }
}

}  // namespace pumice::cpu
