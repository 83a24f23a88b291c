#include <pumice/backend.h>

#include <cstdlib>
#include <fstream>
#include <iostream>

#include "support/errors.h"
#include "vulkan/application.h"
#include "vulkan/scoped_variable.h"
#include "vulkan/scratch_folder.h"

namespace pumice::test {
namespace {

class VulkanFaults : public VulkanTest {};

TEST_F(VulkanFaults, EachAllocationMayRunOutOfMemory) {
  Application app;
  const auto open_and_run = [&] {
    const Device device = app.adopt();
    const DeviceTensor large(device, TensorType{DType::u8, {20 << 20}});
    EXPECT_TRUE(works(device));
  };
  open_and_run();
  const int allocations = app.driver.allocate_memory.calls;
  ASSERT_GE(allocations, 3);
  for (int successes = 0; successes < allocations; ++successes) {
    app.driver.allocate_memory.arm(VK_ERROR_OUT_OF_DEVICE_MEMORY, 1000, successes);
    EXPECT_EQ(kind_thrown(open_and_run), ErrorKind::out_of_memory);
    EXPECT_EQ(app.driver.live_bytes, 0);
  }
}

TEST_F(VulkanFaults, ADeviceWorksAfterRunningOutOfMemory) {
  Application app;
  const Device device = app.adopt();
  const DeviceTensor kept(device, Tensor({2}, {1, 2}));
  app.driver.memory_limit = app.driver.live_bytes.load();
  PUMICE_EXPECT_ERROR(DeviceTensor(device, TensorType{DType::u8, {40 << 20}}), "out of device memory",
                      "41943040 bytes");
  EXPECT_EQ(kind_thrown([&] {
              DeviceTensor(device, TensorType{DType::u8, {1 << 20, 1 << 20}});
            }),
            ErrorKind::out_of_memory);
  EXPECT_EQ(floats_of(kept.read()), (std::vector<float>{1, 2}));
  EXPECT_TRUE(works(device));
}

TEST_F(VulkanFaults, ASubmissionThatRunsOutOfMemoryLosesNoWrite) {
  Application app;
  Session session(compile(affine_graph(), app.adopt()));
  session.tensor("x").write(Tensor({4}, {1, 2, 3, 4}));
  app.driver.queue_submit.arm(VK_ERROR_OUT_OF_HOST_MEMORY);
  PUMICE_EXPECT_ERROR(session.submit(), "out of host memory", "submitting");
  EXPECT_EQ(floats_of(session.run().at("y")), (std::vector<float>{3, 5, 7, 9}));
}

TEST_F(VulkanFaults, ASubmissionThatRunsOutOfMemoryLosesNoCopyToAMailbox) {
  Application app;
  const DeviceTensor source(app.adopt(), Tensor({2}, {1, 2}));
  const DeviceTensor mailbox(source.device(), source.type(), source.device().backend().allocate_mailbox(8));
  app.driver.queue_submit.arm(VK_ERROR_OUT_OF_HOST_MEMORY);
  PUMICE_EXPECT_ERROR(mailbox.copy_bytes(0, source, 0, 8), "out of host memory");
  const float three = 3;
  mailbox.write_bytes(4, &three, 4);
  EXPECT_EQ(floats_of(mailbox.read()), (std::vector<float>{1, 3}));
}

TEST_F(VulkanFaults, AReadThatRunsOutOfMemorySpoilsNoLaterWrite) {
  Application app;
  const DeviceTensor first(app.adopt(), Tensor({2}, {1, 2})), second(first.device(), first.type());
  EXPECT_EQ(floats_of(first.read()), (std::vector<float>{1, 2}));
  app.driver.queue_submit.arm(VK_ERROR_OUT_OF_HOST_MEMORY);
  PUMICE_EXPECT_ERROR(first.read(), "out of host memory");
  second.write(Tensor({2}, {3, 4}));
  EXPECT_EQ(floats_of(second.read()), (std::vector<float>{3, 4}));
}

TEST_F(VulkanFaults, ALostDeviceStaysLostAndAnotherCanBeOpened) {
  Application app;
  for (Fault* fault : {&app.driver.queue_submit, &app.driver.wait_semaphores}) {
    {
      Session session(compile(affine_graph(), app.adopt()));
      session.run({{"x", Tensor({4}, {1, 2, 3, 4})}});
      fault->arm(VK_ERROR_DEVICE_LOST);  // Vulkan lets later calls succeed.
      EXPECT_EQ(kind_thrown([&] { session.run(); }), ErrorKind::device);
      PUMICE_EXPECT_ERROR(session.submit(), "lost", "open it again");
      PUMICE_EXPECT_ERROR(session.wait(), "lost");
      PUMICE_EXPECT_ERROR(session.tensor("y").read(), "lost");
      PUMICE_EXPECT_ERROR(session.tensor("x").write(Tensor({4}, {0, 0, 0, 0})), "lost");
    }
    EXPECT_EQ(app.driver.live_bytes, 0);
    app.create_device(Tier::portable);
    EXPECT_TRUE(works(app.adopt()));
  }
}

TEST_F(VulkanFaults, TheDriverOutlastsManyInstances) {
  const std::size_t devices = Device::list().size();
  for (int i = 0; i < 40; ++i) ASSERT_EQ(Device::list().size(), devices) << "after " << i;
}

TEST_F(VulkanFaults, AFailedPipelineIsTriedAgain) {
  Application app;
  const Device device = app.adopt();
  app.driver.create_pipelines.arm(VK_ERROR_UNKNOWN);
  PUMICE_EXPECT_ERROR(compile(affine_graph(), device), "compiling the elementwise shader");
  EXPECT_TRUE(works(device));
}

TEST_F(VulkanFaults, AForcedTierThatTheDeviceLacksIsAnError) {
  const Tier best = Device::open("vulkan").info().tier;
  if (best == Tier::nv) GTEST_SKIP() << "this device has every tier";
  PUMICE_EXPECT_ERROR(Device::open("vulkan", {.tier = Tier::nv}), "no nv tier", "portable");
  PUMICE_EXPECT_ERROR(Device::open("auto", {.tier = Tier::nv}), "tier nv");
  EXPECT_EQ(Device::open("vulkan").info().tier, best);
}

/// A fresh process must refuse "vulkan", and run "auto" on the CPU with a note that matches `reason`.
void expect_cpu_in_a_new_process(const std::filesystem::path& scratch, const char* reason) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto run = [&] {
    const Device device = Device::open("auto");
    std::cerr << device.info().note;
    std::filesystem::remove_all(scratch);
    const bool refused = kind_thrown([] { Device::open("vulkan"); }) == ErrorKind::unsupported;
    std::_Exit(refused && device.info().id == "cpu" && Device::list().front().id == "cpu" && works(device) ? 0 : 1);
  };
  EXPECT_EXIT(run(), testing::ExitedWithCode(0), reason);
}

TEST(WithoutVulkan, AMissingLoaderLeavesTheCpu) {
  const VulkanScratchFolder folder;
  std::ofstream(folder.path / "libvulkan.so.1") << "This hides the real one.";
  const char* others = std::getenv("LD_LIBRARY_PATH");
  const ScopedVariable libraries("LD_LIBRARY_PATH", folder.path.string() + (others ? ":" + std::string(others) : ""));
  expect_cpu_in_a_new_process(folder.path, "loader is not installed");
}

TEST(WithoutVulkan, AMissingDriverLeavesTheCpu) {
  const VulkanScratchFolder folder;
  const ScopedVariable old_name("VK_ICD_FILENAMES", folder.path / "none.json");
  const ScopedVariable new_name("VK_DRIVER_FILES", folder.path / "none.json");
  expect_cpu_in_a_new_process(folder.path, "no Vulkan driver is installed|loader is not installed");
}

}  // namespace
}  // namespace pumice::test
