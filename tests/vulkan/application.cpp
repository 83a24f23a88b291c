#include "vulkan/application.h"

#include <dlfcn.h>

#include <array>
#include <map>
#include <string_view>

#include "support/devices.h"

namespace pumice::test {
namespace {

Application* current = nullptr;
std::mutex allocations_mutex;
std::map<VkDeviceMemory, std::size_t> allocations;

void require(VkResult result) {
  if (result < 0) throw std::runtime_error("the application's call failed with " + std::to_string(result));
}

VkResult allocate_memory(VkDevice device, const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* callbacks,
                         VkDeviceMemory* memory) {
  Driver& driver = current->driver;
  if (const VkResult fault = driver.allocate_memory.next(); fault < 0) return fault;
  const std::scoped_lock lock(allocations_mutex);
  if (driver.live_bytes + info->allocationSize > driver.memory_limit) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  const VkResult result = PUMICE_VK(*current, AllocateMemory)(device, info, callbacks, memory);
  if (result == VK_SUCCESS) driver.live_bytes += allocations[*memory] = info->allocationSize;
  return result;
}

void free_memory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* callbacks) {
  const std::scoped_lock lock(allocations_mutex);
  current->driver.live_bytes -= allocations.extract(memory).mapped();
  PUMICE_VK(*current, FreeMemory)(device, memory, callbacks);
}

VkResult create_cache(VkDevice device, const VkPipelineCacheCreateInfo* info, const VkAllocationCallbacks* callbacks,
                      VkPipelineCache* cache) {
  current->driver.cache_bytes_given = info->initialDataSize;
  if (const VkResult fault = current->driver.create_cache.next(); fault < 0) return fault;
  return PUMICE_VK(*current, CreatePipelineCache)(device, info, callbacks, cache);
}

VkResult create_pipelines(VkDevice device, VkPipelineCache cache, std::uint32_t count,
                          const VkComputePipelineCreateInfo* infos, const VkAllocationCallbacks* callbacks,
                          VkPipeline* pipelines) {
  if (const VkResult fault = current->driver.create_pipelines.next(); fault < 0) return fault;
  std::vector<VkComputePipelineCreateInfo> flagged(infos, infos + count);
  for (VkComputePipelineCreateInfo& info : flagged) info.flags |= current->driver.pipeline_flags;
  return PUMICE_VK(*current, CreateComputePipelines)(device, cache, count, flagged.data(), callbacks, pipelines);
}

VkResult queue_submit(VkQueue queue, std::uint32_t count, const VkSubmitInfo* infos, VkFence fence) {
  if (current->driver.on_submit) current->driver.on_submit();
  if (const VkResult fault = current->driver.queue_submit.next(); fault < 0) return fault;
  return PUMICE_VK(*current, QueueSubmit)(queue, count, infos, fence);
}

/// Waits before it fails, since a lost device has no work left.
VkResult wait_semaphores(VkDevice device, const VkSemaphoreWaitInfo* info, std::uint64_t timeout) {
  const VkResult result = PUMICE_VK(*current, WaitSemaphores)(device, info, timeout);
  const VkResult fault = current->driver.wait_semaphores.next();
  return fault < 0 ? fault : result;
}

void dispatch(VkCommandBuffer commands, std::uint32_t x, std::uint32_t y, std::uint32_t z) {
  if (current->driver.dispatch.next() == VK_SUCCESS) PUMICE_VK(*current, CmdDispatch)(commands, x, y, z);
}

PFN_vkVoidFunction get_faulty_address(VkInstance /*instance*/, const char* name) {
  const auto erased = [](auto* function) { return reinterpret_cast<PFN_vkVoidFunction>(function); };
  const std::string_view wanted = name;
  if (wanted == "vkAllocateMemory") return erased(allocate_memory);
  if (wanted == "vkFreeMemory") return erased(free_memory);
  if (wanted == "vkCreatePipelineCache") return erased(create_cache);
  if (wanted == "vkCreateComputePipelines") return erased(create_pipelines);
  if (wanted == "vkCmdDispatch") return erased(dispatch);
  if (wanted == "vkQueueSubmit") return erased(queue_submit);
  if (wanted == "vkWaitSemaphores") return erased(wait_semaphores);
  return current->find(name);
}

VkBool32 fail_test(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/, VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                   const VkDebugUtilsMessengerCallbackDataEXT* finding, void* /*user*/) {
  ADD_FAILURE() << finding->pMessage;
  return VK_FALSE;
}

}  // namespace

void Fault::arm(VkResult error, int failures, int successes) {
  result = error;
  fails_from = calls + successes;
  fails_until = fails_from + failures;
}

VkResult Fault::next() {
  const int call = calls++;
  return call >= fails_from && call < fails_until ? result : VK_SUCCESS;
}

Application::Application(bool validate) {
  current = this;
  host.physical = {.get_instance_proc_addr = get_faulty_address, .api_version = vulkan::api_version_for()};
  create_instance(validate);
  std::uint32_t count = 1;
  require(PUMICE_VK(*this, EnumeratePhysicalDevices)(host.physical.instance, &count, &host.physical.handle));
}

Application::~Application() {
  if (host.handle != VK_NULL_HANDLE) PUMICE_VK(*this, DeviceWaitIdle)(host.handle);
  while (!clean_ups_.empty()) {
    clean_ups_.back()();
    clean_ups_.pop_back();
  }
  EXPECT_EQ(driver.live_bytes, 0);
  current = nullptr;
}

PFN_vkVoidFunction Application::find(const char* name) const {
  static const auto get_address =
      reinterpret_cast<PFN_vkGetInstanceProcAddr>(dlsym(dlopen("libvulkan.so.1", RTLD_NOW), "vkGetInstanceProcAddr"));
  return get_address(host.physical.instance, name);
}

void Application::create_instance(bool validate) {
  const VkApplicationInfo about{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = host.physical.api_version};
  const char* layer = "VK_LAYER_KHRONOS_validation";
  const std::array extensions{VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME};
  const VkValidationFeatureEnableEXT synchronisation = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  const VkValidationFeaturesEXT checks{VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT, nullptr, 1, &synchronisation};
  VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &about};
  if (validate) info = {info.sType, &checks, 0, &about, 1, &layer, extensions.size(), extensions.data()};
  VkInstance instance = VK_NULL_HANDLE;
  require(PUMICE_VK(*this, CreateInstance)(&info, nullptr, &instance));
  host.physical.instance = instance;
  clean_ups_.emplace_back([=, this] { PUMICE_VK(*this, DestroyInstance)(instance, nullptr); });
  if (!validate) return;

  const VkDebugUtilsMessengerCreateInfoEXT listen{.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
                                                  .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
                                                  .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
                                                  .pfnUserCallback = fail_test};
  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  require(PUMICE_VK(*this, CreateDebugUtilsMessengerEXT)(instance, &listen, nullptr, &messenger));
  clean_ups_.emplace_back([=, this] { PUMICE_VK(*this, DestroyDebugUtilsMessengerEXT)(instance, messenger, nullptr); });
}

void Application::create_device(const std::function<void(VkDeviceCreateInfo&)>& edit) {
  static const float priority = 1;
  static const VkDeviceQueueCreateInfo queue{
      .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &priority};
  device_info_ = {
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, .queueCreateInfoCount = 1, .pQueueCreateInfos = &queue};
  edit(device_info_);
  require(PUMICE_VK(*this, CreateDevice)(host.physical.handle, &device_info_, nullptr, &host.handle));
  clean_ups_.emplace_back([this, device = host.handle] { PUMICE_VK(*this, DestroyDevice)(device, nullptr); });
  host.create_info = &device_info_;
  PUMICE_VK(*this, GetDeviceQueue)(host.handle, 0, 0, &host.queue);
}

void Application::create_device(Tier tier) {
  create_device([&](VkDeviceCreateInfo& info) { requirements_.emplace(host.physical, tier).add_to(info); });
}

Device Application::adopt(DeviceOptions options) {
  options.self_check = false;  // It would take the faults that a test arms, and add to its counts.
  if (host.handle == VK_NULL_HANDLE) create_device(Tier::portable);
  return vulkan::adopt(host, options);
}

MappedBuffer Application::make_buffer(VkDeviceSize bytes) {
  VkDevice device = host.handle;
  const VkBufferCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = bytes, .usage = vulkan::buffer_usage};
  VkBuffer buffer = VK_NULL_HANDLE;
  require(PUMICE_VK(*this, CreateBuffer)(device, &info, nullptr, &buffer));
  VkMemoryRequirements needs{};
  PUMICE_VK(*this, GetBufferMemoryRequirements)(device, buffer, &needs);
  VkPhysicalDeviceMemoryProperties offered{};
  PUMICE_VK(*this, GetPhysicalDeviceMemoryProperties)(host.physical.handle, &offered);
  std::uint32_t type = 0;
  while (((needs.memoryTypeBits >> type) & 1) == 0 ||
         (offered.memoryTypes[type].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) == 0) {
    ++type;
  }
  const VkMemoryAllocateFlagsInfo addressed{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO, nullptr,
                                            VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo allocation{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &addressed, needs.size, type};
  VkDeviceMemory memory = VK_NULL_HANDLE;
  require(PUMICE_VK(*this, AllocateMemory)(device, &allocation, nullptr, &memory));
  require(PUMICE_VK(*this, BindBufferMemory)(device, buffer, memory, 0));
  void* mapped = nullptr;
  require(PUMICE_VK(*this, MapMemory)(device, memory, 0, bytes, 0, &mapped));
  clean_ups_.emplace_back([=, this] {
    PUMICE_VK(*this, DestroyBuffer)(device, buffer, nullptr);
    PUMICE_VK(*this, FreeMemory)(device, memory, nullptr);
  });
  return {buffer, static_cast<float*>(mapped)};
}

VkSemaphore Application::make_timeline() {
  const VkSemaphoreTypeCreateInfo type{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                       VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
  VkSemaphore timeline = VK_NULL_HANDLE;
  require(PUMICE_VK(*this, CreateSemaphore)(host.handle, &info, nullptr, &timeline));
  clean_ups_.emplace_back([=, this, device = host.handle] {
    PUMICE_VK(*this, DestroySemaphore)(device, timeline, nullptr);
  });
  return timeline;
}

void Application::set(VkSemaphore timeline, std::uint64_t value) const {
  const VkSemaphoreSignalInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr, timeline, value};
  require(PUMICE_VK(*this, SignalSemaphore)(host.handle, &info));
}

bool Application::reaches(VkSemaphore timeline, std::uint64_t value, double seconds) const {
  const VkSemaphoreWaitInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &timeline, &value};
  return PUMICE_VK(*this, WaitSemaphores)(host.handle, &info, static_cast<std::uint64_t>(seconds * 1e9)) == VK_SUCCESS;
}

void Application::submit_after(VkSemaphore timeline, std::uint64_t value,
                               const std::function<void(VkCommandBuffer)>& record) {
  const VkCommandPoolCreateInfo pool_info{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
  VkCommandPool pool = VK_NULL_HANDLE;
  require(PUMICE_VK(*this, CreateCommandPool)(host.handle, &pool_info, nullptr, &pool));
  clean_ups_.emplace_back([=, this, device = host.handle] {
    PUMICE_VK(*this, DestroyCommandPool)(device, pool, nullptr);
  });
  const VkCommandBufferAllocateInfo one{
      .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 1};
  VkCommandBuffer commands = VK_NULL_HANDLE;
  require(PUMICE_VK(*this, AllocateCommandBuffers)(host.handle, &one, &commands));
  const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
  require(PUMICE_VK(*this, BeginCommandBuffer)(commands, &begin));
  record(commands);
  require(PUMICE_VK(*this, EndCommandBuffer)(commands));

  const std::uint64_t next = value + 1;
  const VkPipelineStageFlags stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  const VkTimelineSemaphoreSubmitInfo values{
      VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, 1, &value, 1, &next};
  const VkSubmitInfo info{VK_STRUCTURE_TYPE_SUBMIT_INFO, &values, 1, &timeline, &stages, 1, &commands, 1, &timeline};
  require(PUMICE_VK(*this, QueueSubmit)(host.queue, 1, &info, VK_NULL_HANDLE));
}

void VulkanTest::SetUp() {
  const std::string missing = devices_under_test("vulkan").front().missing;
  if (!missing.empty()) GTEST_SKIP() << missing;
}

Graph affine_graph(std::int64_t size) {
  Graph graph("affine");
  graph.output("y", graph.input("x", DType::f32, {size}) * 2.0 + 1.0);
  return graph;
}

std::vector<float> floats_of(const Tensor& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

testing::AssertionResult works(const Device& device) {
  const std::vector<float> y =
      floats_of(Session(compile(affine_graph(), device)).run({{"x", Tensor({4}, {1, 2, 3, 4})}}).at("y"));
  return testing::AssertionResult(y == std::vector<float>{3, 5, 7, 9}) << testing::PrintToString(y);
}

std::optional<ErrorKind> kind_thrown(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

}  // namespace pumice::test
