#include "backends/vulkan/backend.h"

#include <algorithm>

#include "backends/builtin.h"
#include "backends/vulkan/mailbox.h"
#include "backends/vulkan/opening.h"
#include "backends/vulkan/program.h"
#include "core/check.h"
#include "core/ownership.h"
#include "core/platform/system.h"

namespace pumice {
namespace vulkan {

VulkanBackend::VulkanBackend(std::unique_ptr<Context> context, const DeviceOptions& options)
    : context_(std::move(context)),
      pipelines_(*context_, options),
      queue_(*context_),
      heap_(*context_, queue_),
      keeps_to_tier_(options.tier != Tier::automatic),
      note_(context_->adapter.info.note) {}

DeviceInfo VulkanBackend::info() const {
  DeviceInfo info = context_->adapter.info;
  const std::scoped_lock lock(note_mutex_);
  info.note = note_;
  info.tile_speeds = hardware().tile_speeds;
  return info;
}

VulkanBackend& VulkanBackend::of(const Device& device) {
  auto* backend = dynamic_cast<VulkanBackend*>(&device.backend());
  PUMICE_CHECK(backend != nullptr, "device '{}' is not a Vulkan device", device.info().id);
  return *backend;
}

std::shared_ptr<Buffer> VulkanBackend::allocate(std::size_t bytes) {
  const std::shared_ptr<DeviceBuffer> buffer = heap_.allocate(bytes);
  if (bytes > 0) queue_.fill_zeros(buffer->at(0), bytes);
  // A caller may hold the buffer longer than any Device.
  return holding(shared_from_this(), buffer);
}

std::shared_ptr<Buffer> VulkanBackend::allocate_mailbox(std::size_t bytes) {
  return holding(shared_from_this(), std::make_shared<Mailbox>(*context_, queue_, bytes));
}

std::unique_ptr<Program> VulkanBackend::compile(const Graph& graph, const CompileOptions& options,
                                                WeightCache& weights) {
  Hardware chosen = hardware();
  std::string reason;
  while (true) {
    try {
      auto program = std::make_unique<VulkanProgram>(*this, make_dispatch_list(graph, chosen, options),
                                                     graph.inputs().size(), weights);
      const std::scoped_lock lock(note_mutex_);
      add_note(note_, reason);
      return program;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::device || keeps_to_tier_ || chosen.tier == Tier::portable) throw;
      // Each tier's features include those of the tiers below it.
      chosen.tier = chosen.tier == Tier::nv ? Tier::khr : Tier::portable;
      chosen.relays = chosen.relays && chosen.tier != Tier::portable;
      reason = fmt::format("a graph runs in the {} tier: {}", to_string(chosen.tier), error.what());
    }
  }
}

namespace {

std::vector<Adapter> adapters_of(const Instance& instance) {
  std::vector<Adapter> adapters;
  for (VkPhysicalDevice handle : instance.physical_devices()) {
    adapters.emplace_back(instance.api(), handle);
    adapters.back().info.id = fmt::format("vulkan:{}", adapters.size() - 1);
  }
  return adapters;
}

auto merit_of(const Adapter& adapter) {
  return std::tuple(adapter.unusable.empty(), adapter.info.is_gpu,
                    adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, adapter.info.memory_bytes);
}

/// Leaves the NVIDIA GPU that CUDA_VISIBLE_DEVICES names, or the other makers' if it hides them all.
void keep_visible(std::vector<Adapter>& adapters) {
  constexpr const char* variable = "CUDA_VISIBLE_DEVICES";
  std::vector<Uuid> uuids;
  for (const Adapter& adapter : adapters) {
    if (adapter.cuda_uuid) uuids.push_back(*adapter.cuda_uuid);
  }
  if (uuids.empty() || !platform::is_in_environment(variable)) return;
  const std::string setting = platform::environment({variable});
  const std::optional<std::size_t> chosen = visible_gpu(setting, uuids, platform::cuda_library);
  std::erase_if(adapters, [&](const Adapter& adapter) {
    return chosen ? adapter.cuda_uuid != uuids[*chosen] : adapter.cuda_uuid.has_value() || !adapter.info.is_gpu;
  });
  if (adapters.empty()) fail(ErrorKind::unsupported, "{} is '{}', which hides every GPU", variable, setting);
}

std::shared_ptr<Backend> open_adapter(int index, bool needs_gpu, const DeviceOptions& options) {
  auto instance = std::make_shared<Instance>(open_loader(), options.validate);
  std::vector<Adapter> adapters = adapters_of(*instance);
  if (adapters.empty()) fail(ErrorKind::unsupported, "Vulkan finds no device");
  PUMICE_CHECK(index < std::ssize(adapters), "there is no device vulkan:{}; Vulkan finds {}", index, adapters.size());
  if (index < 0) keep_visible(adapters);
  Adapter adapter = index >= 0 ? adapters[index] : std::ranges::max(adapters, {}, merit_of);
  if (needs_gpu && !adapter.info.is_gpu) {
    const auto gpu = std::ranges::find(adapters, true, [](const Adapter& other) { return other.info.is_gpu; });
    if (gpu == adapters.end()) fail(ErrorKind::unsupported, "Vulkan finds no GPU, only a software driver");
    adapter = *gpu;  // It is unusable, and the next call says why.
  }
  return open_working_tier(instance, std::move(adapter), options);
}

class VulkanFactory final : public BackendFactory {
 public:
  std::vector<DeviceInfo> list() const override {
    std::vector<DeviceInfo> devices;
    try {
      for (const Adapter& adapter : adapters_of(Instance(open_loader(), false))) {
        if (adapter.unusable.empty()) devices.push_back(adapter.info);
      }
    } catch (const Error&) {
      return {};  // No loader or no driver. `open` says which.
    }
    return devices;
  }

  std::shared_ptr<Backend> open(int index, const DeviceOptions& options) const override {
    return open_adapter(index, false, options);
  }
};

}  // namespace
}  // namespace vulkan

std::shared_ptr<const BackendFactory> vulkan_factory() { return std::make_shared<vulkan::VulkanFactory>(); }

std::shared_ptr<Backend> open_vulkan_gpu(const DeviceOptions& options) {
  return vulkan::open_adapter(-1, true, options);
}

}  // namespace pumice
