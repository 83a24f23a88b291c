#include <algorithm>
#include <string_view>

#include "backends/vulkan/backend.h"
#include "backends/vulkan/features.h"
#include "backends/vulkan/opening.h"
#include "core/check.h"
#include "core/text.h"

// After api.h, which leaves out Vulkan's prototypes.
#include <pumice/vulkan.h>

namespace pumice::vulkan {
namespace {

std::shared_ptr<Instance> adopt_instance(const PhysicalDevice& physical) {
  PUMICE_CHECK(physical.get_instance_proc_addr != nullptr && physical.instance != VK_NULL_HANDLE &&
                   physical.handle != VK_NULL_HANDLE,
               "Vulkan: a PhysicalDevice needs get_instance_proc_addr, instance and handle");
  PUMICE_CHECK(physical.api_version >= VK_API_VERSION_1_2, "Vulkan: api_version is {}.{}, but must be 1.2 or later",
               VK_API_VERSION_MAJOR(physical.api_version), VK_API_VERSION_MINOR(physical.api_version));
  return std::make_shared<Instance>(physical.get_instance_proc_addr, physical.instance);
}

/// With only the tiers that the instance's version allows.
Adapter adapter_for(const Instance& instance, const PhysicalDevice& physical, Tier tier) {
  PUMICE_CHECK(tier == Tier::automatic || physical.api_version >= api_version_for(tier),
               "Vulkan: the {} tier needs an instance of version 1.3", to_string(tier));
  Adapter adapter(instance.api(), physical.handle);
  adapter.info.id = "vulkan:adopted";
  adapter.hardware.dots_bytes = false;  // An application is asked for no extension that only speeds up int8.
  std::erase_if(adapter.info.tiers, [&](Tier other) { return physical.api_version < api_version_for(other); });
  adapter.choose_tier(tier);
  return adapter;
}

bool has_extension(const VkDeviceCreateInfo& info, std::string_view name) {
  return std::count(info.ppEnabledExtensionNames, info.ppEnabledExtensionNames + info.enabledExtensionCount, name) > 0;
}

/// The extensions and features of `tier` that the application did not enable.
std::vector<std::string> not_enabled(const HostDevice& host, Adapter adapter, Tier tier) {
  adapter.choose_tier(tier);
  FeatureChain wanted(adapter);
  const bool has_1_3 = std::min(host.physical.api_version, adapter.properties.apiVersion) >= VK_API_VERSION_1_3;
  std::vector<std::string> missing;
  for (const std::string_view name : wanted.extensions()) {
    const bool is_core = has_1_3 && name == VK_EXT_SUBGROUP_SIZE_CONTROL_EXTENSION_NAME;
    if (!is_core && !has_extension(*host.create_info, name)) missing.emplace_back(name);
  }
  for (const Feature& feature : features_in(wanted.head())) {
    if (!is_enabled(feature, host.create_info->pNext)) missing.emplace_back(feature.name);
  }
  return missing;
}

/// A range of an application's buffer.
class WrappedBuffer final : public DeviceBuffer {
 public:
  WrappedBuffer(Device device, Queue& queue, Range range, std::size_t bytes)
      : DeviceBuffer(queue, range, bytes), device_(std::move(device)) {}
  // The application cannot see transfers that are recorded but not yet sent.
  ~WrappedBuffer() override { queue_.drain(); }

 private:
  Device device_;
};

Queue& queue_for(const Device& device, VkSemaphore timeline) {
  PUMICE_CHECK(timeline != VK_NULL_HANDLE, "Vulkan: the semaphore is null");
  return VulkanBackend::of(device).queue();
}

}  // namespace

struct Requirements::Data {
  Tier tier = Tier::automatic;
  std::vector<Feature> features;
  std::vector<std::string> extension_names, feature_names;
  // What `add_to` has handed out.
  std::list<FeatureStruct> structs;
  std::list<std::vector<const char*>> extension_lists;
};

Requirements::Requirements(const PhysicalDevice& physical, Tier tier) : data_(std::make_shared<Data>()) {
  const Adapter adapter = adapter_for(*adopt_instance(physical), physical, tier);
  FeatureChain wanted(adapter);
  data_->tier = adapter.info.tier;
  data_->extension_names.assign(wanted.extensions().begin(), wanted.extensions().end());
  data_->features = features_in(wanted.head());
  for (const Feature& feature : data_->features) data_->feature_names.emplace_back(feature.name);
}

Tier Requirements::tier() const { return data_->tier; }
const std::vector<std::string>& Requirements::extensions() const { return data_->extension_names; }
const std::vector<std::string>& Requirements::features() const { return data_->feature_names; }

void Requirements::add_to(VkDeviceCreateInfo& info) {
  std::vector<const char*>& names = data_->extension_lists.emplace_back(
      info.ppEnabledExtensionNames, info.ppEnabledExtensionNames + info.enabledExtensionCount);
  for (const std::string& name : data_->extension_names) {
    if (!has_extension(info, name)) names.push_back(name.c_str());
  }
  info.enabledExtensionCount = static_cast<std::uint32_t>(names.size());
  info.ppEnabledExtensionNames = names.data();
  for (const Feature& feature : data_->features) enable(feature, info.pNext, data_->structs);
}

Device adopt(const HostDevice& host, const DeviceOptions& options) {
  PUMICE_CHECK(host.handle != VK_NULL_HANDLE && host.create_info != nullptr && host.queue != VK_NULL_HANDLE,
               "adopt: a HostDevice needs handle, create_info and queue");
  PUMICE_CHECK(!options.validate, "adopt: validate cannot be set; the application's instance chooses its own layers");
  const std::span queues(host.create_info->pQueueCreateInfos, host.create_info->queueCreateInfoCount);
  PUMICE_CHECK(std::ranges::count(queues, host.queue_family, &VkDeviceQueueCreateInfo::queueFamilyIndex) > 0,
               "adopt: the device was created with no queue of family {}", host.queue_family);

  std::shared_ptr<Instance> instance = adopt_instance(host.physical);
  Adapter adapter = adapter_for(*instance, host.physical, options.tier);
  // Packed arithmetic is only faster, so an application need not have enabled it.
  const std::vector<std::string> absent = not_enabled(host, adapter, Tier::portable);
  if (std::ranges::count(absent, "shaderFloat16") > 0) adapter.hardware.packs_f16 = false;
  const Tier least = options.tier == Tier::automatic ? Tier::portable : options.tier;
  if (const std::vector<std::string> missing = not_enabled(host, adapter, least); !missing.empty()) {
    fail(ErrorKind::unsupported, "adopt: the {} tier needs what the device was not created with: {}", to_string(least),
         join(missing, [](const std::string& name) { return name; }));
  }
  while (!not_enabled(host, adapter, adapter.info.tiers.back()).empty()) adapter.info.tiers.pop_back();
  adapter = with_working_tier(instance, std::move(adapter), options);

  auto context =
      std::make_unique<Context>(std::move(instance), std::move(adapter), host.handle, host.queue, host.queue_family);
  context->queue_mutex = host.queue_mutex;
  return Device(std::make_shared<VulkanBackend>(std::move(context), options));
}

DeviceTensor wrap(const Device& device, TensorType type, VkBuffer buffer, VkDeviceSize offset) {
  constexpr VkDeviceSize alignment = 16;  // Of the widest load in a shader.
  VulkanBackend& backend = VulkanBackend::of(device);
  const Context& context = backend.context();
  PUMICE_CHECK(!context.owns_device, "wrap: device '{}' did not come from adopt", device.info().id);
  PUMICE_CHECK(buffer != VK_NULL_HANDLE, "wrap: the buffer is null");
  // Vulkan does not tell a buffer's size. That of its memory is no smaller.
  VkMemoryRequirements memory{};
  context.vk.GetBufferMemoryRequirements(context.device, buffer, &memory);
  const std::size_t bytes = type.bytes();
  PUMICE_CHECK(offset <= memory.size && bytes <= memory.size - offset,
               "wrap: {} at offset {} passes the end of a buffer of {} bytes", to_string(type), offset, memory.size);
  const VkDeviceAddress start = address_of(context, buffer);
  PUMICE_CHECK(start != 0, "wrap: the buffer has no device address; see pumice::vulkan::buffer_usage");
  PUMICE_CHECK((start + offset) % alignment == 0, "wrap: offset {} is not aligned to {} bytes", offset, alignment);
  return {device, std::move(type),
          std::make_shared<WrappedBuffer>(device, backend.queue(), Range{buffer, offset, start + offset}, bytes)};
}

void wait_for(const Device& device, VkSemaphore timeline, std::uint64_t value) {
  queue_for(device, timeline).wait_for(timeline, value);
}

void signal(const Device& device, VkSemaphore timeline, std::uint64_t value) {
  queue_for(device, timeline).signal(timeline, value);
}

}  // namespace pumice::vulkan
