#include <pumice/backend.h>

#include <algorithm>
#include <bit>
#include <future>

#include "support/errors.h"
#include "support/tensors.h"
#include "vulkan/application.h"

namespace pumice::test {
namespace {

class Interop : public VulkanTest {
 protected:
  using Floats = std::vector<float>;
  const TensorType four_floats{DType::f32, {4}};
};

TEST_F(Interop, RunsInEachTierWithWhatItAsksFor) {
  Application app;
  Graph graph;
  graph.output("y", matmul(graph.input("a", DType::f16, {16, 16}), graph.input("b", DType::f16, {16, 16})));
  const NamedTensors inputs{{"a", random_tensor({DType::f16, {16, 16}}, 1)},
                            {"b", random_tensor({DType::f16, {16, 16}}, 2)}};
  const Tensor expected = Session(compile(graph, Device::open("reference"))).run(inputs).at("y");
  for (const Tier tier : {Tier::portable, Tier::khr, Tier::nv}) {
    if (tier > vulkan::Requirements(app.host.physical).tier()) break;
    app.create_device(tier);
    const Device device = app.adopt();
    EXPECT_EQ(device.info().tier, tier);
    EXPECT_TRUE(is_close(Session(compile(graph, device)).run(inputs).at("y"), expected, tolerance_for(DType::f16)));
  }
}

TEST_F(Interop, NeverTakesATierThatIsNotEnabled) {
  Application app;
  EXPECT_EQ(app.adopt().info().tiers, std::vector{Tier::portable});
  const bool has_khr = vulkan::Requirements(app.host.physical).tier() >= Tier::khr;
  PUMICE_EXPECT_ERROR(app.adopt({.tier = Tier::khr}),
                      has_khr ? "created with: VK_KHR_cooperative_matrix" : "no khr tier");
  app.host.physical.api_version = VK_API_VERSION_1_2;
  PUMICE_EXPECT_ERROR(app.adopt({.tier = Tier::nv}), "nv", "1.3");
}

TEST_F(Interop, NamesTheFeaturesThatAreNotEnabled) {
  Application app;
  VkPhysicalDeviceVulkan12Features core{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                        .timelineSemaphore = VK_TRUE};
  app.create_device([&](VkDeviceCreateInfo& info) { info.pNext = &core; });
  PUMICE_EXPECT_ERROR(app.adopt(), "storageBuffer8BitAccess, bufferDeviceAddress");
  EXPECT_FALSE(throws_error([&] { app.adopt(); }, {"timelineSemaphore"}));
}

TEST_F(Interop, MergesWithTheFeaturesAndExtensionsOfTheApplication) {
  Application app;
  VkPhysicalDeviceVulkan13Features core13{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceVulkan12Features core12{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, .pNext = &core13, .hostQueryReset = VK_TRUE};
  const char* extension = VK_KHR_MAINTENANCE_1_EXTENSION_NAME;
  vulkan::Requirements wanted(app.host.physical);
  app.create_device([&](VkDeviceCreateInfo& info) {
    info.pNext = &core12;
    info.enabledExtensionCount = 1;
    info.ppEnabledExtensionNames = &extension;
    wanted.add_to(info);
    wanted.add_to(info);
  });
  EXPECT_TRUE(core12.hostQueryReset && core12.bufferDeviceAddress);
  EXPECT_EQ(app.host.create_info->enabledExtensionCount, wanted.extensions().size() + 1);
  EXPECT_EQ(std::ranges::count(wanted.features(), "timelineSemaphore"), 1);
  const Device device = app.adopt();
  EXPECT_EQ(device.info().tier, wanted.tier());
  EXPECT_TRUE(works(device));
}

TEST_F(Interop, HoldsWorkBackUntilTheHostSignals) {
  Application app;
  const Device device = app.adopt();
  const MappedBuffer buffer = app.make_buffer(64);
  std::fill_n(buffer.values, 16, -1);
  VkSemaphore timeline = app.make_timeline();
  Session session(compile(affine_graph(3), device));
  session.bind("x", vulkan::wrap(device, {DType::f32, {3}}, buffer.handle, 16));
  session.bind("y", vulkan::wrap(device, {DType::f32, {3}}, buffer.handle, 32));
  vulkan::wait_for(device, timeline, 1);
  session.submit();
  vulkan::signal(device, timeline, 2);

  EXPECT_FALSE(app.reaches(timeline, 2, 0.05));
  std::ranges::copy(Floats{1, 2, 3}, buffer.values + 4);
  app.set(timeline, 1);
  ASSERT_TRUE(app.reaches(timeline, 2));
  EXPECT_EQ(Floats(buffer.values + 3, buffer.values + 13), (Floats{-1, 1, 2, 3, -1, 3, 5, 7, -1, -1}));
}

TEST_F(Interop, AMailboxIsReadWhileLaterWorkIsHeldBack) {
  Application app;
  const Device device = app.adopt();
  VkSemaphore timeline = app.make_timeline();
  const DeviceTensor mailbox(device, four_floats, device.backend().allocate_mailbox(four_floats.bytes()));
  Session session(compile(affine_graph(), device));
  session.tensor("x").write(Tensor({4}, {1, 2, 3, 4}));
  session.submit();
  mailbox.copy_bytes(4, session.tensor("y"), 0, 12);
  vulkan::wait_for(device, timeline, 1);
  session.submit();

  std::future<Tensor> read = std::async(std::launch::async, [&] { return mailbox.read(); });
  EXPECT_EQ(read.wait_for(std::chrono::seconds(60)), std::future_status::ready);
  app.set(timeline, 1);
  EXPECT_EQ(floats_of(read.get()), (Floats{0, 3, 5, 7}));
}

TEST_F(Interop, RunsBetweenTheApplicationsSubmissions) {
  Application app;
  const Device device = app.adopt();
  const MappedBuffer x = app.make_buffer(16), y = app.make_buffer(16), result = app.make_buffer(48);
  VkSemaphore timeline = app.make_timeline();
  Session session(compile(affine_graph(), device));
  // The input is copied, because the layers see transfers but not a shader's accesses.
  const DeviceTensor source = vulkan::wrap(device, four_floats, x.handle);
  session.bind("y", vulkan::wrap(device, four_floats, y.handle));
  for (std::uint64_t frame = 0; frame < 3; ++frame) {
    app.submit_after(timeline, 3 * frame, [&](VkCommandBuffer commands) {
      PUMICE_VK(app, CmdFillBuffer)(commands, x.handle, 0, 16, std::bit_cast<std::uint32_t>(static_cast<float>(frame)));
    });
    vulkan::wait_for(device, timeline, 3 * frame + 1);
    session.tensor("x").copy_bytes(0, source, 0, 16);
    session.submit();
    vulkan::signal(device, timeline, 3 * frame + 2);
    app.submit_after(timeline, 3 * frame + 2, [&](VkCommandBuffer commands) {
      const VkBufferCopy region{0, 16 * frame, 16};
      PUMICE_VK(app, CmdCopyBuffer)(commands, y.handle, result.handle, 1, &region);
    });
  }
  vulkan::wait_for(device, timeline, 9);
  EXPECT_EQ(floats_of(vulkan::wrap(device, {DType::f32, {12}}, result.handle).read()),
            (Floats{1, 1, 1, 1, 3, 3, 3, 3, 5, 5, 5, 5}));
}

TEST_F(Interop, FinishesItsTransfersBeforeLettingGoOfABuffer) {
  Application app;
  const Device device = app.adopt();
  const MappedBuffer buffer = app.make_buffer(16);
  vulkan::wrap(device, four_floats, buffer.handle).write(Tensor({4}, {1, 2, 3, 4}));
  EXPECT_EQ(Floats(buffer.values, buffer.values + 4), (Floats{1, 2, 3, 4}));
}

TEST_F(Interop, HoldsTheMutexOfASharedQueue) {
  Application app;
  std::mutex mutex;
  app.host.queue_mutex = &mutex;
  app.driver.on_submit = [&] {
    EXPECT_FALSE(
        std::async(std::launch::async, [&] { return std::unique_lock(mutex, std::try_to_lock).owns_lock(); }).get());
  };
  EXPECT_TRUE(works(app.adopt()));
  EXPECT_GT(app.driver.queue_submit.calls, 0);
}

TEST_F(Interop, RejectsRangesThatAreMisplacedOrOverlap) {
  Application app;
  const Device device = app.adopt();
  VkBuffer buffer = app.make_buffer(256).handle;
  PUMICE_EXPECT_ERROR(vulkan::wrap(device, four_floats, buffer, 4), "offset 4", "16 bytes");
  PUMICE_EXPECT_ERROR(vulkan::wrap(device, four_floats, buffer, 1 << 20), "passes the end");
  PUMICE_EXPECT_ERROR(vulkan::wrap(device, {DType::f32, {1 << 20}}, buffer), "passes the end");
  PUMICE_EXPECT_ERROR(vulkan::wrap(device, four_floats, VK_NULL_HANDLE), "null");
  PUMICE_EXPECT_ERROR(vulkan::wrap(Device::open("cpu"), four_floats, buffer), "not a Vulkan device");
  PUMICE_EXPECT_ERROR(vulkan::wrap(Device::open("vulkan"), four_floats, buffer), "adopt");

  const DeviceTensor first = vulkan::wrap(device, four_floats, buffer),
                     second = vulkan::wrap(device, four_floats, buffer);
  PUMICE_EXPECT_ERROR(first.copy_bytes(0, second, 4, 8), "overlap");
  Session session(compile(affine_graph(), device));
  session.bind("x", first);
  session.bind("y", second);
  PUMICE_EXPECT_ERROR(session.submit(), "overlaps");
}

TEST_F(Interop, RejectsAnIncompleteDescription) {
  Application app;
  PUMICE_EXPECT_ERROR(vulkan::Requirements(vulkan::PhysicalDevice{}), "get_instance_proc_addr");
  PUMICE_EXPECT_ERROR(vulkan::adopt(app.host), "create_info");
  PUMICE_EXPECT_ERROR(vulkan::signal(app.adopt(), VK_NULL_HANDLE, 1), "semaphore is null");
  PUMICE_EXPECT_ERROR(app.adopt({.validate = true}), "validate");
  app.host.physical.api_version = VK_API_VERSION_1_1;
  PUMICE_EXPECT_ERROR(app.adopt(), "1.1", "1.2");
  app.host.queue_family = 7;
  PUMICE_EXPECT_ERROR(app.adopt(), "family 7");
}

}  // namespace
}  // namespace pumice::test
