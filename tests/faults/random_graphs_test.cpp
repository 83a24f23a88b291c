#include "faults/random_graph.h"
#include "support/devices.h"

namespace pumice::test {
namespace {

class RandomGraphs : public DeviceTest {};
PUMICE_TEST_ON_EVERY_DEVICE(RandomGraphs);

void expect_agreement(const RandomGraph& sample, const Device& device) {
  const NamedTensors expected = reference_outputs(sample);
  const Parameters weights(device, sample.weights);
  for (const bool optimize : {true, false}) {
    const Executable program = compile(sample.graph, weights, {.optimize = optimize});
    Session session(program);
    // The second run finds the first's leftovers in its arena.
    session.run(sample.inputs);
    EXPECT_TRUE(outputs_agree(session.run(sample.inputs), expected)) << "optimize = " << optimize << '\n'
                                                                     << sample.graph.to_string() << program.plan();
  }
}

TEST_P(RandomGraphs, AgreeWithTheReferenceWithPassesOnAndOff) {
  // Vulkan compiles new pipelines for each graph.
  const unsigned count = GetParam().id.starts_with("vulkan") ? 16 : 300;
  const unsigned first = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() * count : 0;
  for (unsigned seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    EXPECT_NO_THROW(expect_agreement(make_random_graph(seed, 14), device()));
  }
}

}  // namespace
}  // namespace pumice::test
