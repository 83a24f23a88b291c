#include <cmath>

#include "support/errors.h"
#include "vulkan/application.h"

namespace pumice::test {
namespace {

constexpr int ring_size = 256, ring_layers = 5;

/// Each layer turns the state one place and adds 1, so a layer that runs out of turn shows in the result.
Graph ring_graph(DType dtype) {
  std::vector<float> turn(std::size_t{ring_size} * ring_size);
  for (int i = 0; i < ring_size; ++i) turn[i * ring_size + (i + 1) % ring_size] = 1;
  Graph graph;
  const Value weight = graph.constant(Tensor({ring_size, ring_size}, turn).to(dtype));
  const Value ones = graph.constant(Tensor({ring_size}, std::vector<float>(ring_size, 1)).to(dtype));
  const Value ring = graph.state("ring", dtype, {1, ring_size});
  Value x = ring;
  for (int layer = 0; layer < ring_layers; ++layer) x = linear(x, weight, ones);
  graph.update(ring, x);
  return graph;
}

std::vector<float> ring_after(int runs) {
  std::vector<float> values(ring_size);
  for (int i = 0; i < ring_size; ++i)
    values[i] = static_cast<float>((i + runs * ring_layers) % ring_size + runs * ring_layers);
  return values;
}

Session start_ring(const Executable& executable) {
  Session session(executable);
  session.tensor("ring").write(Tensor({1, ring_size}, ring_after(0)).to(session.tensor("ring").type().dtype));
  return session;
}

bool has_relay(const Executable& executable) { return executable.plan().find("_relay") != std::string::npos; }

class VulkanRelay : public VulkanTest {
 protected:
  void SetUp() override {
    VulkanTest::SetUp();
    if (IsSkipped()) return;
    app.emplace(false);  // The layers cannot see a relay, and slow its thousands of runs.
    app->create_device(Tier::automatic);
    if (!has_relay(compiled())) GTEST_SKIP() << "this driver and tier run no relays";
  }

  /// Kernels poll their operands in f16, and otherwise wait on counters.
  Executable compiled(DType dtype = DType::f32, bool relay = true) {
    return compile(ring_graph(dtype), app->adopt({.pipeline_cache = false, .relay = relay}),
                   {.precision = Precision::f32});
  }

  std::optional<Application> app;
};

TEST_F(VulkanRelay, KeepsItsOrderWhenTheCountsWrapAround) {
  constexpr int runs = 4096 + 21;
  Session session = start_ring(compiled());
  session.submit(runs);
  EXPECT_EQ(floats_of(session.tensor("ring").read().to(DType::f32)), ring_after(runs));
}

TEST_F(VulkanRelay, PollsNoValueOfAnEarlierRun) {
  constexpr int runs = 256 + 21;  // The counts wrap around, and f16 still holds every sum.
  const Executable executable = compiled(DType::f16);
  EXPECT_TRUE(executable.plan().starts_with("fill")) << executable.plan();
  Session session = start_ring(executable);
  session.submit(runs);
  EXPECT_EQ(floats_of(session.tensor("ring").read().to(DType::f32)), ring_after(runs));
}

TEST_F(VulkanRelay, PassesOnANotANumberWhoseBitsAreTheMarkOfAnUnwrittenValue) {
  Session session = start_ring(compiled(DType::f16));
  const std::vector<std::uint16_t> all_ones(ring_size, 0xFFFF);
  session.tensor("ring").write_bytes(0, all_ones.data(), 2 * all_ones.size());
  session.submit();
  const std::vector<float> ring = session.tensor("ring").read().to_vector<float>();
  EXPECT_EQ(std::ranges::count_if(ring, [](float x) { return std::isnan(x); }), ring_size);
}

TEST_F(VulkanRelay, APollThatNeverEndsIsAnError) {
  Session session = start_ring(compiled(DType::f16));
  app->driver.dispatch.arm(VK_ERROR_UNKNOWN, 1, 1);  // The first product, after the marks.
  session.submit();
  PUMICE_EXPECT_ERROR(session.wait(), "gave up waiting", "--no-relay");
}

TEST_F(VulkanRelay, CanBeTurnedOff) {
  const Executable executable = compiled(DType::f32, false);
  EXPECT_FALSE(has_relay(executable)) << executable.plan();
  Session session = start_ring(executable);
  session.submit(3);
  EXPECT_EQ(floats_of(session.tensor("ring").read()), ring_after(3));
}

TEST_F(VulkanRelay, SurvivesOtherSessionsProfilesRebindingAndFailedSubmissions) {
  const Executable executable = compiled();
  Session session = start_ring(executable), other = start_ring(executable);
  session.submit(2);
  other.submit();
  executable.device().start_profile();
  session.submit();
  executable.device().stop_profile();
  session.bind("ring", DeviceTensor(executable.device(), session.tensor("ring").read()));
  app->driver.queue_submit.arm(VK_ERROR_OUT_OF_HOST_MEMORY);
  PUMICE_EXPECT_ERROR(session.submit(), "out of host memory");
  session.submit(4);
  other.submit();
  EXPECT_EQ(floats_of(session.tensor("ring").read()), ring_after(7));
  EXPECT_EQ(floats_of(other.tensor("ring").read()), ring_after(2));
}

TEST_F(VulkanRelay, AWaitThatNeverEndsIsAnError) {
  Session session = start_ring(compiled());
  app->driver.dispatch.arm(VK_ERROR_UNKNOWN);
  session.submit();
  EXPECT_EQ(kind_thrown([&] { session.wait(); }), ErrorKind::device);
  PUMICE_EXPECT_ERROR(session.tensor("ring").read(), "gave up waiting", "--no-relay");
  EXPECT_TRUE(works(app->adopt()));
}

}  // namespace
}  // namespace pumice::test
