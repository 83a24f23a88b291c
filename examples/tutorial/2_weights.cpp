// Lesson 2: load weights, and run at several sizes.

#include <cstdio>
#include <iostream>

#include <pumice/nn.h>
#include <pumice/pumice.h>

namespace pm = pumice;
namespace nn = pumice::nn;

namespace {

// In PyTorch, this would be `save_file(Sequential(Linear(2, 2), ReLU(), Linear(2, 1)).state_dict(), path)`.
// These weights compute exclusive or: (a + b) - 2 relu(a + b - 1).
void save_checkpoint(const std::string& path) {
  pm::save_safetensors(path, {{"0.weight", pm::Tensor({2, 2}, {1, 1, 1, 1})},
                              {"0.bias", pm::Tensor({2}, {0, -1})},
                              {"2.weight", pm::Tensor({1, 2}, {1, -2})},
                              {"2.bias", pm::Tensor({1}, {0})}});
}

pm::Graph network(const std::shared_ptr<const pm::WeightSource>& weights, std::int64_t batch) {
  pm::Graph graph("xor");
  // A Scope is a path in the checkpoint, and `/` goes down it, as in `model / "encoder" / "layers" / 3`. A layer finds
  // its tensors there and takes their shapes. Each becomes a param: a name that gets its values when it is compiled.
  const nn::Scope model(graph, weights);
  const pm::Value x = graph.input("x", pm::DType::f32, {batch, 2});
  graph.output("y", nn::linear(model / 2, pm::relu(nn::linear(model / 0, x))));
  return graph;
}

void run_checkpoint(const std::string& path) {
  // The file is mapped, and a tensor is read only when it is needed. nn::merge_lora could add an adapter here.
  const std::shared_ptr<const pm::WeightSource> weights = pm::open_safetensors(path);
  // Parameters holds the weights on a device, once for all the graphs that are compiled with it.
  const pm::Parameters parameters(pm::Device::open("auto"), weights);

  // Shapes are fixed when a graph is compiled. A ShapeCache compiles each size as it comes, and keeps the latest few.
  nn::ShapeCache<std::int64_t> sessions([&](std::int64_t batch) {
    std::cout << "compiling for a batch of " << batch << '\n';
    return pm::compile(network(weights, batch), parameters);
  });
  for (const pm::Tensor& x :
       {pm::Tensor({1, 2}, {0, 1}), pm::Tensor({2, 2}, {0, 0, 1, 1}), pm::Tensor({1, 2}, {1, 0})}) {
    const pm::Tensor y = sessions.get(x.shape()[0]).run({{"x", x}}).at("y");
    std::cout << "y:";
    for (const float value : y.values<float>()) std::cout << ' ' << value;
    std::cout << '\n';
  }
}

}  // namespace

int main() {
  const std::string path = "lesson_2.safetensors";
  save_checkpoint(path);
  run_checkpoint(path);
  std::remove(path.c_str());
}

// It prints:
// > compiling for a batch of 1
// > y: 1
// > compiling for a batch of 2
// > y: 0 0
// > y: 1
