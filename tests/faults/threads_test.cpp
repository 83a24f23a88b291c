#include "faults/random_graph.h"
#include "faults/together.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace pumice::test {
namespace {

constexpr int thread_count = 6;

class ManyThreads : public DeviceTest {};
PUMICE_TEST_ON_EVERY_DEVICE(ManyThreads);

// Large enough that the CPU backend shares each product among its own threads too.
RandomGraph wide_network() {
  RandomGraph made;
  made.weights.set("w", random_tensor({DType::f32, {128, 128}}, 1, -0.1, 0.1));
  const Value w = made.graph.param("w", DType::f32, {128, 128});
  made.graph.output("y", softmax(linear(gelu(linear(made.graph.input("x", DType::f32, {96, 128}), w)), w)) * 128.0);
  return made;
}

TEST_P(ManyThreads, ShareOneExecutable) {
  RandomGraph sample = wide_network();
  std::vector<NamedTensors> inputs, expected;
  for (int index = 0; index < thread_count; ++index) {
    sample.inputs.set("x", random_tensor({DType::f32, {96, 128}}, 2 + index));
    inputs.push_back(sample.inputs);
    expected.push_back(reference_outputs(sample));
  }
  const Executable program = compile(sample.graph, Parameters(device(), sample.weights));
  run_together(thread_count, [&](int index) {
    for (int round = 0; round < 3; ++round) {
      Session session(program);
      for (int run = 0; run < 2; ++run) EXPECT_TRUE(outputs_agree(session.run(inputs[index]), expected[index]));
    }
  });
}

TEST_P(ManyThreads, CompileOneGraphAgainstOneSetOfParameters) {
  const RandomGraph sample = make_random_graph(1, 8);
  const NamedTensors expected = reference_outputs(sample);
  const Parameters weights(device(), sample.weights);
  run_together(thread_count, [&](int index) {
    Session session(compile(sample.graph, weights, {.optimize = index % 2 == 0}));
    EXPECT_TRUE(outputs_agree(session.run(sample.inputs), expected));
  });
}

TEST_P(ManyThreads, KeepTheirOwnStateDespiteEachOthersErrors) {
  Graph graph;
  const Value total = graph.state("total", DType::f32, {1});
  graph.update(total, total + graph.input("step", DType::f32, {1}));
  const Executable program = compile(graph, device());
  run_together(thread_count, [&](int index) {
    Session session(program);
    session.tensor("step").write(Tensor({1}, {static_cast<float>(index + 1)}));
    for (int round = 0; round < 10; ++round) {
      session.submit(5);
      PUMICE_EXPECT_ERROR(session.run({{"step", Tensor(DType::f32, {2})}}), "step");
    }
    EXPECT_EQ(session.tensor("total").read().values<float>()[0], 50 * (index + 1));
  });
}

TEST(ManyThreadsAndDevices, OpenRunAndClose) {
  const RandomGraph sample = make_random_graph(2, 8);
  const NamedTensors expected = reference_outputs(sample);
  run_together(thread_count, [&](int index) {
    const Parameters weights(Device::open("cpu", {.threads = 1 + index % 3}), sample.weights);
    EXPECT_TRUE(outputs_agree(Session(compile(sample.graph, weights)).run(sample.inputs), expected));
  });
}

}  // namespace
}  // namespace pumice::test
