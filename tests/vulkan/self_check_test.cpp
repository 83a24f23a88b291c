// Opens devices through lying_layer.cpp.

#include <pumice/backend.h>

#include <fstream>

#include "support/errors.h"
#include "vulkan/application.h"
#include "vulkan/scoped_variable.h"
#include "vulkan/scratch_folder.h"

namespace pumice::test {
namespace {

class SelfCheck : public VulkanTest {
 protected:
  void tell(const std::string& lies) { told_.emplace("PUMICE_LIES", lies); }

  Device open(const std::string& lies, DeviceOptions options = {}, const std::string& id = "vulkan") {
    tell(lies);
    options.cache_folder = folder.path;
    return Device::open(id, options);
  }

  const VulkanScratchFolder folder;

 private:
  const ScopedVariable path_{"VK_LAYER_PATH", LYING_LAYER_FOLDER},
      layers_{"VK_INSTANCE_LAYERS", "VK_LAYER_PUMICE_liar"};
  std::optional<ScopedVariable> told_;
};

class SelfCheckOfTiers : public SelfCheck {
 protected:
  void SetUp() override {
    SelfCheck::SetUp();
    if (IsSkipped()) return;
    if (open("", {.self_check = false}).info().tiers.size() == 1)
      GTEST_SKIP() << "the device has only the portable tier";
  }
};

/// Whether a product of f16 matrices is right.
bool multiplies(const Device& device) {
  Graph graph;
  const Value x = graph.input("x", DType::f16, {64, 64});
  graph.output("y", linear(x, x));
  const Tensor twos({64, 64}, std::vector<float>(4096, 2));
  return Session(compile(graph, device)).run({{"x", twos}}).at("y").to_vector<float>() == std::vector<float>(4096, 256);
}

TEST_F(SelfCheck, ASoundDriverPassesOnceForEachVersion) {
  const DeviceInfo unchecked = open("no-shaders", {.self_check = false}).info(), checked = open("").info();
  EXPECT_EQ(checked.tier, unchecked.tier);
  EXPECT_EQ(checked.note, unchecked.note);
  EXPECT_EQ(open("no-shaders").info().tier, checked.tier);
  PUMICE_EXPECT_ERROR(open("no-shaders newer"), "compiling the self_check shader");
  PUMICE_EXPECT_ERROR(open("no-shaders", {.pipeline_cache = false}), "compiling the self_check shader");
  for (const auto& file : std::filesystem::directory_iterator(folder.path))
    std::ofstream(file.path(), std::ios::app) << "damage";
  PUMICE_EXPECT_ERROR(open("no-shaders"), "compiling the self_check shader");
}

TEST_F(SelfCheck, SubgroupsOfAnotherSizeAreCaught) {
  PUMICE_EXPECT_ERROR(open("subgroup-size"), "failed its self-check: subgroups have", "where the driver says");
}

TEST_F(SelfCheck, WrongShufflesAreCaughtAndRemembered) {
  PUMICE_EXPECT_ERROR(open("shuffles"), "subgroup shuffles");
  PUMICE_EXPECT_ERROR(open("no-shaders"), "subgroup shuffles");
}

TEST_F(SelfCheck, AutoTakesTheCpuAndSaysWhy) {
  const Device device = open("gpu subgroup-size", {}, "auto");
  EXPECT_EQ(device.info().id, "cpu");
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "subgroups have", device.info().note);
}

TEST_F(SelfCheck, TruncationIsCaughtWhereTheDriverIsTrustedToRound) {
  PUMICE_EXPECT_ERROR(open("nvidia truncates", {.tier = Tier::portable}), "rounding to f16 gives wrong answers");
  EXPECT_NO_THROW(open("radv truncates newer", {.tier = Tier::portable}));
}

TEST_F(SelfCheck, ADriverWhoseSubgroupsVaryIsRefused) {
  PUMICE_EXPECT_ERROR(open("intel no-size-control"), "lacks subgroup size control");
}

TEST_F(SelfCheckOfTiers, WrongFragmentsStepDown) {
  EXPECT_FALSE(multiplies(open("fragments", {.self_check = false})));
  const Device device = open("fragments");
  EXPECT_EQ(device.info().tier, Tier::portable);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "the khr tier failed its self-check: a matrix product gives wrong",
                      device.info().note);
  EXPECT_TRUE(multiplies(device));
  PUMICE_EXPECT_ERROR(open("fragments", {.tier = Tier::khr}), "khr tier failed its self-check");

  Application app(false);
  app.create_device(Tier::khr);
  EXPECT_EQ(vulkan::adopt(app.host, {.cache_folder = folder.path}).info().tier, Tier::portable);
}

TEST_F(SelfCheckOfTiers, AnApplicationsQueueRunsNoCheck) {
  open("", {.self_check = false});
  Application app(false);
  app.create_device(Tier::khr);
  VkSemaphore timeline = app.make_timeline();
  app.submit_after(timeline, 1, [](VkCommandBuffer) {});  // Holds up whatever follows it.
  const Device device = vulkan::adopt(app.host, {.pipeline_cache = false});
  app.set(timeline, 1);
  EXPECT_EQ(device.info().tier, Tier::khr);
  EXPECT_GT(app.driver.create_pipelines.calls, 0);
}

TEST_F(SelfCheckOfTiers, PipelinesThatFailAtOpeningStepDown) {
  const DeviceInfo info = open("no-khr-shaders").info();
  EXPECT_EQ(info.tiers, std::vector{Tier::portable});
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "_khr shader", info.note);
}

TEST_F(SelfCheckOfTiers, PipelinesThatFailLaterStepDownUnlessTheTierIsForced) {
  const Device device = open("no-khr-shaders", {.self_check = false});
  EXPECT_TRUE(multiplies(device));
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "a graph runs in the portable tier", device.backend().info().note);
  PUMICE_EXPECT_ERROR(multiplies(open("no-khr-shaders", {.tier = Tier::khr, .self_check = false})), "_khr shader");
}

TEST_F(SelfCheckOfTiers, ATierThatIsOnlyListedIsLeftOut) {
  const DeviceInfo unset = open("no-khr-feature", {.self_check = false}).info();
  EXPECT_EQ(unset.tiers, std::vector{Tier::portable});
  EXPECT_EQ(unset.note, "");
  const DeviceInfo refused = open("no-khr-device", {.self_check = false}).info();
  EXPECT_EQ(refused.tier, Tier::portable);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "the khr tier failed", refused.note);
}

TEST_F(SelfCheckOfTiers, ASlowTierIsTakenOnlyWhenForced) {
  for (const char* driver : {"intel", "amd"}) {
    const DeviceInfo info = open(driver, {.self_check = false}).info();
    EXPECT_EQ(info.tier, Tier::portable);
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "slow", info.note);
    EXPECT_EQ(open(driver, {.tier = Tier::khr, .self_check = false}).info().tier, Tier::khr);
  }
  EXPECT_GE(open("amd rdna3", {.self_check = false}).info().tier, Tier::khr);
}

using Tuning = SelfCheckOfTiers;

TEST_F(Tuning, LaterOpeningsOfTheSameDriverHaveTheSpeeds) {
  const DeviceOptions unchecked{.self_check = false};
  EXPECT_TRUE(open("", unchecked).info().tile_speeds.empty());
  const std::vector<TileSpeed> tuned = open("", {.self_check = false, .tune = true}).info().tile_speeds;
  ASSERT_FALSE(tuned.empty());
  const std::vector<TileSpeed> later = open("no-shaders", unchecked).info().tile_speeds;
  ASSERT_EQ(later.size(), tuned.size());
  for (std::size_t i = 0; i < tuned.size(); ++i) {
    EXPECT_GT(tuned[i].gflops, 0);
    EXPECT_EQ(later[i].tile, tuned[i].tile);
    EXPECT_EQ(later[i].gflops, tuned[i].gflops);
  }
  EXPECT_TRUE(open("newer", unchecked).info().tile_speeds.empty());
}

TEST_F(Tuning, WrongTilesLoseAndTheirTierWithThem) {
  const DeviceInfo tuned = open("fragments", {.tier = Tier::khr, .self_check = false, .tune = true}).info();
  for (const TileSpeed& speed : tuned.tile_speeds) EXPECT_EQ(speed.gflops, 0) << speed.tile;
  EXPECT_TRUE(multiplies(open("fragments", {.tier = Tier::khr, .self_check = false})));
  open("", {.tier = Tier::portable, .self_check = false, .tune = true});
  const DeviceInfo info = open("", {.self_check = false}).info();
  EXPECT_EQ(info.tier, Tier::portable);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "tuning found", info.note);
}

using IntegratedGpu = SelfCheck;

TEST_F(IntegratedGpu, WritesNeedNoCopyWhileTheDeviceIsIdle) {
  const Device device = open("gpu watches-copies no-copies", {.self_check = false});
  Graph graph;
  graph.output("y", graph.input("x", DType::f32, {4}) * graph.constant(Tensor({4}, {1, 2, 3, 4})));
  Session session(compile(graph, device));
  session.tensor("x").write(Tensor({4}, {5, 6, 7, 8}));
  session.submit();
  tell("gpu");
  EXPECT_EQ(floats_of(session.tensor("y").read()), (std::vector<float>{5, 12, 21, 32}));
}

TEST_F(IntegratedGpu, AWriteWaitsItsTurnBehindEarlierWork) {
  tell("gpu");
  Application app(false);
  const Device device = app.adopt();
  VkSemaphore timeline = app.make_timeline();
  Session session(compile(affine_graph(), device));
  session.tensor("x").write(Tensor({4}, {1, 2, 3, 4}));
  vulkan::wait_for(device, timeline, 1);
  session.submit();
  session.tensor("x").write(Tensor({4}, {5, 6, 7, 8}));
  app.set(timeline, 1);
  EXPECT_EQ(floats_of(session.tensor("y").read()), (std::vector<float>{3, 5, 7, 9}));
  EXPECT_EQ(floats_of(session.tensor("x").read()), (std::vector<float>{5, 6, 7, 8}));
}

}  // namespace
}  // namespace pumice::test
