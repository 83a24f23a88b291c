#include <optional>

#include "faults/failing_new.h"
#include "faults/random_graph.h"
#include "support/devices.h"

namespace pumice::test {
namespace {

/// 2^48 floats are more than any address space holds, so the kernel refuses them however it overcommits.
constexpr std::int64_t huge_side = std::int64_t{1} << 24;

testing::AssertionResult runs_out_of_memory(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::out_of_memory) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "another kind of error: " << error.what();
  }
  return testing::AssertionFailure() << "no error";
}

/// Fails the first allocation of `action`, then the second, and so on until it has none left to fail.
/// Calls `check` after each attempt, and returns their number.
int fail_each_allocation(const std::function<void()>& action, const std::function<void()>& check) {
  for (int successes = 0;; ++successes) {
    bool failed = true;
    try {
      const FailingNew failing(successes);
      action();
      failed = FailingNew::has_failed();
    } catch (const std::bad_alloc&) {
      // As from any standard container.
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::out_of_memory) << error.what();
    }
    check();
    if (!failed || testing::Test::HasFailure()) return successes;
  }
}

std::vector<DeviceUnderTest> host_devices() { return {{"reference", "reference"}, {"cpu", "cpu"}}; }

class HostMemory : public DeviceTest {
 protected:
  void expect_right(const Executable& program) { expect_right(Session(program)); }
  void expect_right(Session&& session) { EXPECT_TRUE(outputs_agree(session.run(sample_.inputs), expected_)); }
  void expect_device_works() { expect_right(compile(sample_.graph, Parameters(device(), sample_.weights))); }

  const RandomGraph sample_ = make_random_graph(3, 4);
  const NamedTensors expected_ = reference_outputs(sample_);
};
PUMICE_TEST_ON_DEVICES(HostMemory, host_devices());

TEST_P(HostMemory, RefusesAHugeTensor) {
  EXPECT_TRUE(runs_out_of_memory([] { Tensor(DType::f32, {huge_side, huge_side}).data(); }));
  EXPECT_TRUE(runs_out_of_memory([] {
    DeviceTensor(device(), TensorType{DType::f32, {huge_side, huge_side}}).type();
  }));
  expect_device_works();
}

TEST_P(HostMemory, RefusesAHugeIntermediate) {
  Graph graph;
  const Value x = broadcast_to(graph.input("x", DType::f32, {1, 1}), {huge_side, 1});
  graph.output("y", sum(matmul(x, transpose(x, 0, 1))));
  EXPECT_TRUE(runs_out_of_memory([&] { Session(compile(graph, device())).run({{"x", Tensor({1, 1}, {1})}}); }));
  expect_device_works();
}

TEST_P(HostMemory, ParametersSurviveAFailedCompile) {
  std::optional<Parameters> weights(std::in_place, device(), sample_.weights);
  const auto check = [&] {
    expect_right(compile(sample_.graph, *weights));
    weights.emplace(device(), sample_.weights);
  };
  EXPECT_GT(fail_each_allocation([&] { compile(sample_.graph, *weights); }, check), 100);
}

TEST_P(HostMemory, ASessionSurvivesAFailedRun) {
  const Executable program = compile(sample_.graph, Parameters(device(), sample_.weights));
  Session session(program);
  const auto check = [&] { expect_right(std::exchange(session, Session(program))); };
  EXPECT_GT(fail_each_allocation([&] { session.run(sample_.inputs); }, check), 5);
}

TEST_P(HostMemory, ADeviceThatFailsToOpenLeavesNothingRunning) {
  const auto open = [] { Device::open(GetParam().id, {.threads = 4}); };
  EXPECT_GT(fail_each_allocation(open, [&] { expect_device_works(); }), 2);
}

}  // namespace
}  // namespace pumice::test
