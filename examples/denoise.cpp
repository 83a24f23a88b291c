// Trains a small 1-D U-Net to denoise sine waves. A step is one submission.   denoise [DEVICE]
#include <cstdio>
#include <random>

#include <pumice/pumice.h>
#include <pumice/train.h>

int main(int argc, char** argv) {
  using namespace pumice;
  std::mt19937 random;
  const auto normal = [&](const Shape& shape, float deviation) {
    Tensor tensor(DType::f32, shape);
    for (float& x : tensor.mutable_values<float>()) x = std::normal_distribution<float>(0, deviation)(random);
    return tensor;
  };
  Graph graph;
  std::vector<Value> weights;
  const auto filters = [&](const Shape& shape) {
    return weights.emplace_back(graph.state("w" + std::to_string(weights.size()), DType::f32, shape));
  };
  const Value pitch = graph.input("pitch", DType::f32, {16, 1, 1});
  const Value clean = sin(iota(graph, DType::f32, 64) * pitch + graph.input("phase", DType::f32, {16, 1, 1}));
  const Value noisy = clean + graph.input("noise", DType::f32, clean.shape());
  const Value top = silu(conv1d(noisy, filters({8, 1, 7}), {.padding = 3}));
  const Value middle = silu(conv1d(top, filters({8, 8, 4}), {.stride = 2, .padding = 1}));
  const Value bottom = silu(conv1d(middle, filters({8, 8, 4}), {.stride = 2, .padding = 1}));
  const Value up = middle + silu(conv_transpose1d(bottom, filters({8, 8, 4}), {.stride = 2, .padding = 1}));
  const Value error = conv1d(concat({top, interpolate1d(up, 64)}, 1), filters({1, 16, 7}), {.padding = 3}) - clean;
  const Value loss = mean(error * error);
  graph.output("loss", loss);
  minimize(loss, weights, 5e-3, {.max_norm = 1});

  Session session(compile(graph, Device::open(argc > 1 ? argv[1] : "auto")));
  for (const Value& weight : weights) session.tensor(weight.node().name()).write(normal(weight.shape(), 0.15F));
  for (int step = 0; step <= 300; ++step) {
    const NamedTensors out = session.run(
        {{"pitch", normal({16, 1, 1}, 0.1F)}, {"phase", normal({16, 1, 1}, 3)}, {"noise", normal({16, 1, 64}, 0.5F)}});
    if (step % 50 == 0) std::printf("step %d: error %.3f, from 0.250\n", step, out.at("loss").values<float>()[0]);
  }
}
