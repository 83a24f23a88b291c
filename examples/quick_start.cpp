#include <iostream>

#include <pumice/pumice.h>

namespace pm = pumice;

int main() {
  pm::Graph graph("upsample");
  pm::Value x = graph.input("x", pm::DType::f32, {1, 1, 3});
  pm::Value w = graph.param("w", pm::DType::f32, {1, 1, 2});  // bound by name at compile time
  graph.output("y", pm::interpolate1d(pm::conv_transpose1d(x, w, {.stride = 2}), 11));

  pm::Device device = pm::Device::open("auto");  // the best GPU, else the CPU
  pm::Parameters weights(device, {{"w", pm::Tensor({1, 1, 2}, {1, 10})}});
  pm::Session session(pm::compile(graph, weights));
  pm::Tensor y = session.run({{"x", pm::Tensor({1, 1, 3}, {1, 2, 3})}}).at("y");

  for (float value : y.values<float>()) std::cout << value << ' ';  // 1 5.5 10 6 2 11 20 11.5 3 16.5 30
  std::cout << "on " << device.info().id << '\n';
}
