// The calls that docs/real-time.md allows in an audio callback.

#include <pumice/train.h>

#include "faults/failing_new.h"
#include "faults/random_graph.h"

namespace pumice::test {
namespace {

TEST(RealTime, ARunOnOneCpuThreadAllocatesNothing) {
  const Device device = Device::open("cpu", {.threads = 1});
  for (unsigned seed = 0; seed < 30; ++seed) {
    const RandomGraph sample = make_random_graph(seed, 20);
    const Precision precision = seed % 3 == 0 ? Precision::f32 : seed % 3 == 1 ? Precision::f16 : Precision::int8;
    Session session(compile(sample.graph, Parameters(device, sample.weights), {.precision = precision}));
    session.run(sample.inputs);
    const auto& [name, given] = *sample.inputs.begin();
    const DeviceTensor input = session.tensor(name), output = session.tensor(sample.graph.outputs()[0].name);
    const DeviceTensor copy(device, output.type());
    Tensor result = output.read();

    const FailingNew no_allocation(0);
    input.write_bytes(0, given.data(), given.bytes());
    session.submit();
    session.wait();
    copy.copy_bytes(0, output, 0, result.bytes());
    copy.read_bytes(0, result.mutable_data(), result.bytes());
    EXPECT_FALSE(FailingNew::has_failed()) << seed;
  }
}

TEST(RealTime, ATrainingStepAllocatesNothing) {
  Graph graph;
  const Value w = graph.state("w", DType::f32, {2, 2, 3, 3});
  const Value x = conv2d(graph.input("x", DType::f32, {1, 2, 6, 6}), w);
  const Value loss = softmax_cross_entropy(layer_norm(attention(x, x, x)), softmax(x), {.reduction = Reduction::mean});
  minimize(loss, {w}, 1e-3, {.max_norm = 1, .accumulate = 2, .loss_scale = 8, .backward = {{x}}});
  Session session(compile(graph, Device::open("cpu", {.threads = 1})));
  session.run({{"x", Tensor(DType::f32, {1, 2, 6, 6})}});

  const FailingNew no_allocation(0);
  session.submit(3);
  session.wait();
  EXPECT_FALSE(FailingNew::has_failed());
}

}  // namespace
}  // namespace pumice::test
