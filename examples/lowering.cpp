// Shows conv_transpose1d becoming conv2d and interpolate1d becoming matmul, and runs that graph.
//
//   lowering [DEVICE]    (default: vulkan)

#include <algorithm>
#include <cmath>
#include <iostream>

#include <pumice/pumice.h>

namespace pm = pumice;

namespace {

pm::Tensor wave(const pm::Shape& shape, float frequency) {
  pm::Tensor tensor(pm::DType::f32, shape);
  float time = 0;
  for (float& value : tensor.mutable_values<float>()) value = std::sin(frequency * time++);
  return tensor;
}

int show_lowering(const std::string& device_id) {
  pm::Graph graph("upsample");
  const pm::Value x = graph.input("x", pm::DType::f32, {2, 3, 8});
  const pm::Value w = graph.param("w", pm::DType::f32, {3, 5, 4});
  graph.output("y", pm::interpolate1d(pm::conv_transpose1d(x, w, {.stride = 2, .padding = 1}), 25));
  std::cout << "As written:\n" << graph.to_string();

  const pm::NamedTensors weights{{"w", wave(w.shape(), 0.7F)}};
  const pm::Device device = pm::Device::open(device_id);
  const pm::Executable lowered = pm::compile(graph, pm::Parameters(device, weights), {.force_decomposition = true});
  std::cout << "\nLowered to primitives:\n" << lowered.graph().to_string();
  std::cout << "\nKernels on " << device.info().id << " (" << device.info().description << "):\n" << lowered.plan();

  const pm::NamedTensors inputs{{"x", wave(x.shape(), 0.3F)}};
  const pm::Executable reference = pm::compile(graph, pm::Parameters(pm::Device::open("reference"), weights));
  const std::vector<float> actual = pm::Session(lowered).run(inputs).at("y").to_vector<float>();
  const std::vector<float> expected = pm::Session(reference).run(inputs).at("y").to_vector<float>();
  const bool agrees = std::ranges::equal(actual, expected, [](float a, float b) { return std::abs(a - b) < 1e-5F; });
  std::cout << "\nThe result " << (agrees ? "agrees with" : "differs from") << " the reference backend's.\n";
  return agrees ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return show_lowering(argc > 1 ? argv[1] : "vulkan");
  } catch (const pm::Error& error) {
    std::cerr << "lowering: " << error.what() << '\n';
    return 1;
  }
}
