#include "faults/random_graph.h"
#include "support/devices.h"

namespace pumice::test {
namespace {

class RandomGraphs : public DeviceTest {};
PUMICE_TEST_ON_EVERY_DEVICE(RandomGraphs);

/// The outputs and states after a second run, which finds the first's states, and its leftovers in the arena.
NamedTensors results_of_two_runs(const Executable& program, const RandomGraph& sample) {
  Session session(program);
  session.run(sample.inputs);
  NamedTensors results = session.run();
  for (const NamedValue& state : sample.graph.states()) results.set(state.name, session.tensor(state.name).read());
  return results;
}

/// The seeds take turns: in f32, with stretches in f16, and lowered to f16.
void expect_agreement(unsigned seed, const Device& device) {
  constexpr int steps = 14;
  const RandomGraph sample = make_random_graph(seed, steps, seed % 3 == 1);
  const Precision precision = seed % 3 == 2 ? Precision::f16 : Precision::f32;
  // Each step of either run may round to f16 on one side and not on the other.
  const double tolerance = seed % 3 == 0 ? 1e-4 : 2 * steps * 0x1p-11;
  const NamedTensors expected = results_of_two_runs(reference_program(sample), sample);
  const Parameters weights(device, sample.weights);
  // The oracle's own composites would only agree with themselves.
  const bool decomposed = device.info().id == "reference";
  for (const bool optimize : {true, false}) {
    if (decomposed && !optimize) continue;
    const Executable program = compile(sample.graph, weights, {precision, decomposed, optimize});
    EXPECT_TRUE(outputs_agree(results_of_two_runs(program, sample), expected, tolerance))
        << "optimize = " << optimize << '\n'
        << sample.graph.to_string() << program.plan();
  }
}

TEST_P(RandomGraphs, AgreeWithTheReferenceWithPassesOnAndOff) {
  // Vulkan compiles new pipelines for each graph.
  const unsigned count = GetParam().id.starts_with("vulkan") ? 15 : 300;
  const unsigned first = GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() * count : 0;
  for (unsigned seed = first; seed < first + count; ++seed) {
    // A tier changes only f16 work.
    if (GetParam().is_software_vulkan && GetParam().tier != Tier::portable && seed % 3 == 0) continue;
    SCOPED_TRACE("seed " + std::to_string(seed));
    EXPECT_NO_THROW(expect_agreement(seed, device()));
  }
}

}  // namespace
}  // namespace pumice::test
