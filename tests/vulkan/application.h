#pragma once

// Plays the application that lends Pumice its device, and a driver that fails on request.

#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <optional>

#include <pumice/pumice.h>
#include <pumice/vulkan.h>

/// The driver's own function, which never fails on request: PUMICE_VK(app, QueueSubmit)(...).
#define PUMICE_VK(app, name) reinterpret_cast<PFN_vk##name>((app).find("vk" #name))

namespace pumice::test {

/// Stands between Pumice and one function of the driver.
struct Fault {
  /// After `successes` more calls, `failures` calls return `error`.
  void arm(VkResult error, int failures = 1, int successes = 0);
  VkResult next();

  std::atomic<int> calls = 0, fails_from = 0, fails_until = 0;
  VkResult result = VK_SUCCESS;
};

struct Driver {
  Fault allocate_memory, create_cache, create_pipelines, queue_submit, wait_semaphores;
  Fault dispatch;                                    ///< One that fails is left out of its command buffer.
  std::atomic<std::size_t> memory_limit = SIZE_MAX;  ///< Of all live allocations.
  std::atomic<std::size_t> live_bytes = 0;
  std::size_t cache_bytes_given = 0;         ///< To the last vkCreatePipelineCache.
  VkPipelineCreateFlags pipeline_flags = 0;  ///< Added to those of each pipeline.
  std::function<void()> on_submit;
};

struct MappedBuffer {
  VkBuffer handle = VK_NULL_HANDLE;
  float* values = nullptr;
};

/// One at a time. With `validate`, each finding of the layers fails the test, leaks included.
class Application {
 public:
  explicit Application(bool validate = true);
  Application(const Application&) = delete;
  ~Application();

  /// `edit` asks for features and extensions.
  void create_device(const std::function<void(VkDeviceCreateInfo&)>& edit);
  void create_device(Tier tier);
  /// Creates a device of the portable tier first, if there is none.
  Device adopt(DeviceOptions options = {.pipeline_cache = false});

  MappedBuffer make_buffer(VkDeviceSize bytes);
  VkSemaphore make_timeline();
  void set(VkSemaphore timeline, std::uint64_t value) const;
  bool reaches(VkSemaphore timeline, std::uint64_t value, double seconds = 60) const;
  /// Submits what `record` records, to run once `timeline` reaches `value` and then raise it by one.
  void submit_after(VkSemaphore timeline, std::uint64_t value, const std::function<void(VkCommandBuffer)>& record);
  PFN_vkVoidFunction find(const char* name) const;

  vulkan::HostDevice host;
  Driver driver;

 private:
  void create_instance(bool validate);

  std::optional<vulkan::Requirements> requirements_;
  VkDeviceCreateInfo device_info_{};
  std::vector<std::function<void()>> clean_ups_;
};

/// Skips where there is no Vulkan device.
class VulkanTest : public testing::Test {
 protected:
  void SetUp() override;
};

/// y = 2x + 1
Graph affine_graph(std::int64_t size = 4);
std::vector<float> floats_of(const Tensor& tensor);
/// Whether the device compiles `affine_graph` and gives its answer.
testing::AssertionResult works(const Device& device);
/// The kind of the Error that `action` throws, if it does.
std::optional<ErrorKind> kind_thrown(const std::function<void()>& action);

}  // namespace pumice::test
