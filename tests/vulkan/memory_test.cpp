#include <cstring>

#include "faults/together.h"
#include "vulkan/application.h"

namespace pumice::test {
namespace {

class VulkanMemory : public VulkanTest {
 protected:
  static DeviceTensor megabytes(const Device& device, std::int64_t count) {
    return {device, TensorType{DType::u8, {count << 20}}};
  }
};

TEST_F(VulkanMemory, FreedRangesAreJoinedReusedAndZeroed) {
  Application app;
  const Device device = app.adopt();
  std::vector<std::optional<DeviceTensor>> pieces(4);
  for (auto& piece : pieces) piece = megabytes(device, 8);
  const int allocations = app.driver.allocate_memory.calls;
  std::uint32_t word = 7;
  pieces[0]->write_bytes(0, &word, 4);
  for (const int index : {0, 2, 1}) pieces[index].reset();
  megabytes(device, 24).read_bytes(0, &word, 4);
  EXPECT_EQ(word, 0);
  EXPECT_EQ(app.driver.allocate_memory.calls, allocations);
  EXPECT_EQ(device.peak_memory_bytes(), 32 << 20);
}

TEST_F(VulkanMemory, GoesBackToTheDriverButForOneSpareBlock) {
  Application app;
  const Device device = app.adopt();
  const std::size_t idle = app.driver.live_bytes;
  {
    const DeviceTensor large = megabytes(device, 40);
    for (int i = 0; i < 3; ++i) megabytes(device, 1);
    EXPECT_EQ(app.driver.allocate_memory.calls, 3);  // Staging, the large tensor and one block.
    const std::vector several{megabytes(device, 12), megabytes(device, 12), megabytes(device, 12)};
  }
  EXPECT_EQ(app.driver.live_bytes, idle + (32 << 20));
}

TEST_F(VulkanMemory, NearTheLimitTakesNoMoreThanIsAskedFor) {
  Application app;
  const Device device = app.adopt();
  app.driver.memory_limit = app.driver.live_bytes + (41 << 20);
  megabytes(device, 1);
  const DeviceTensor large = megabytes(device, 40);  // Fits only without the spare block.
  EXPECT_TRUE(works(device));
}

TEST_F(VulkanMemory, TransfersMayBeLargerThanTheStagingBuffer) {
  Application app;
  std::vector<std::uint8_t> sent((33 << 20) + 5), received(sent.size());
  for (std::uint32_t i = 0; i + 4 <= sent.size(); i += 509) std::memcpy(&sent[i], &i, 4);
  sent.back() = 1;
  const DeviceTensor tensor = megabytes(app.adopt(), 34);
  tensor.write_bytes(3, sent.data(), sent.size());
  tensor.read_bytes(3, received.data(), received.size());
  EXPECT_EQ(std::memcmp(sent.data(), received.data(), sent.size()), 0);
}

TEST_F(VulkanMemory, WritesGoRoundTheStagingBufferWithNoReadBetween) {
  Application app;
  constexpr std::size_t each = 1'769'471, count = 40;
  const DeviceTensor tensor = megabytes(app.adopt(), 68);
  std::vector<std::uint8_t> sent, received(each * count);
  for (std::size_t i = 0; i < count; ++i) {
    sent.resize(sent.size() + each, static_cast<std::uint8_t>(i + 1));
    tensor.write_bytes(i * each, &sent[i * each], each);
  }
  tensor.read_bytes(0, received.data(), received.size());
  EXPECT_EQ(std::memcmp(sent.data(), received.data(), sent.size()), 0);
}

TEST_F(VulkanMemory, ATensorMayBeTheLastOwnerOfItsDevice) {
  Application app;
  DeviceTensor tensor(app.adopt(), Tensor({1}, {1}));
  tensor = DeviceTensor(Device::open("cpu"), Tensor({1}, {2}));
  EXPECT_EQ(app.driver.live_bytes, 0);
}

TEST_F(VulkanMemory, RebindingKeepsPendingRunsOnTheirOwnTensors) {
  Application app;
  const Device device = app.adopt();
  Session session(compile(affine_graph(), device));
  std::vector<DeviceTensor> results;
  // More submissions with transfers than the queue has command buffers.
  for (int i = 0; i < 70; ++i) {
    session.bind("x", DeviceTensor(device, Tensor({4}, {static_cast<float>(i), 0, 0, 0})));
    session.bind("y", results.emplace_back(device, TensorType{DType::f32, {4}}));
    session.submit();
  }
  for (int i = 0; i < 70; ++i) EXPECT_EQ(floats_of(results[i].read())[0], 2 * i + 1);
}

TEST_F(VulkanMemory, ThreadsShareTheHeapTheQueueAndThePipelines) {
  Application app;
  const Device device = app.adopt();
  run_together(4, [&](int index) {
    for (int round = 0; round < 4; ++round) {
      const DeviceTensor churn = megabytes(device, round == index ? 17 : 1);
      const auto x = static_cast<float>(10 * index + round);
      Session session(compile(affine_graph(), device));
      EXPECT_EQ(floats_of(session.run({{"x", Tensor({4}, {x, 0, 0, 0})}}).at("y"))[0], 2 * x + 1);
    }
  });
  EXPECT_EQ(app.driver.create_pipelines.calls, 1);
}

}  // namespace
}  // namespace pumice::test
