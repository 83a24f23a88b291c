#include <thread>

#include "cpu/targets.h"

namespace pumice::cpu {
namespace {

TEST(CpuSessions, SeveralThreadsShareOneExecutable) {
  NoiseGraph g;
  g.output(softmax(linear(gelu(linear(g.input({200, 96}), g.weight({300, 96}))), g.input({64, 300}))));
  const Executable program = g.compile_for(Device::open("cpu", {.threads = 3}));
  const Tensor expected = Session(program).run(g.inputs()).at("output0");
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      Session session(program);
      for (int run = 0; run < 10; ++run) EXPECT_TRUE(same_bits(session.run(g.inputs()).at("output0"), expected));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST(CpuSessions, WeightsArePackedOnceAndKeepTheirSize) {
  constexpr Index side = 1024, weight_count = side * side;
  for (const Precision precision : {Precision::f32, Precision::int8}) {
    const Device device = Device::open("cpu", {.threads = 1});
    const Parameters weights(device, NamedTensors{{"w", Tensor(DType::f16, {side, side})}});
    std::vector<Executable> programs;
    for (const Index rows : {1, 50}) {
      Graph graph;
      graph.output("y", linear(graph.input("x", DType::f32, {rows, side}), graph.param("w", DType::f32, {side, side})));
      programs.push_back(compile(graph, weights, {.precision = precision}));
    }
    const std::size_t int8_bytes = weight_count + sizeof(float) * (side + weight_count / int8_group);
    const std::size_t packed_bytes = precision == Precision::int8 ? int8_bytes : 2 * weight_count;
    EXPECT_EQ(device.peak_memory_bytes(), packed_bytes);
  }
}

TEST(CpuSessions, ThreadCountIsCheckedAndShown) {
  EXPECT_TRUE(Device::open("cpu", {.threads = 5}).info().description.ends_with(", 5 threads"));
  EXPECT_THROW(Device::open("cpu", {.threads = -1}), Error);
  EXPECT_THROW(Device::open("cpu:1"), Error);
}

}  // namespace
}  // namespace pumice::cpu
