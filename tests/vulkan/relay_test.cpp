#include "support/errors.h"
#include "vulkan/application.h"

namespace pumice::test {
namespace {

constexpr int ring_size = 256, ring_layers = 4;

/// Each layer turns the state one place and adds 1, so a layer that runs out of turn shows in the result.
Graph ring_graph() {
  std::vector<float> turn(std::size_t{ring_size} * ring_size);
  for (int i = 0; i < ring_size; ++i) turn[i * ring_size + (i + 1) % ring_size] = 1;
  Graph graph;
  const Value weight = graph.constant(Tensor({ring_size, ring_size}, turn));
  const Value ones = graph.constant(Tensor({ring_size}, std::vector<float>(ring_size, 1)));
  const Value ring = graph.state("ring", DType::f32, {1, ring_size});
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
  session.tensor("ring").write(Tensor({1, ring_size}, ring_after(0)));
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

  Executable compiled(bool relay = true) {
    return compile(ring_graph(), app->adopt({.pipeline_cache = false, .relay = relay}), {.precision = Precision::f32});
  }

  std::optional<Application> app;
};

TEST_F(VulkanRelay, KeepsItsOrderWhenTheCountsWrapAround) {
  constexpr int runs = 4096 + 21;
  Session session = start_ring(compiled());
  session.submit(runs);
  EXPECT_EQ(floats_of(session.tensor("ring").read()), ring_after(runs));
}

TEST_F(VulkanRelay, CanBeTurnedOff) {
  const Executable executable = compiled(false);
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
