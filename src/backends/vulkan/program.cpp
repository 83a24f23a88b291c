#include "backends/vulkan/program.h"

#include <fmt/core.h>

#include <cstring>

#include "backends/vulkan/runner.h"

namespace pumice::vulkan {
namespace {

std::shared_ptr<Buffer> uploaded(Heap& heap, const void* data, std::size_t bytes) {
  std::shared_ptr<Buffer> buffer = heap.allocate(bytes);
  buffer->write(0, data, bytes);
  return buffer;
}

}  // namespace

Pointer pointer_at(const Dispatch& dispatch, int index) {
  Pointer pointer;
  std::memcpy(&pointer, dispatch.params.data() + index * sizeof pointer, sizeof pointer);
  return pointer;
}

VulkanProgram::VulkanProgram(VulkanBackend& backend, DispatchList list, std::size_t inputs, WeightCache& weights)
    : backend(backend), list(std::move(list)), inputs(inputs) {
  // The driver compiles shaders while this thread reads the weights.
  std::future<std::vector<VkPipeline>> compiled = std::async(
      std::launch::async | std::launch::deferred, [&] { return backend.pipelines().get(this->list.dispatches); });
  upload_constants(weights);
  pipelines = compiled.get();
}

void VulkanProgram::upload_constants(WeightCache& weights) {
  fixed_buffers.resize(DispatchList::first_storage_region + list.plan.storages.size());
  fixed_buffers[DispatchList::table_region] = uploaded(backend.heap(), list.tables.data(), list.tables.size());
  for (const Dispatch& dispatch : list.dispatches) {
    for (int i = 0; i < dispatch.pointers; ++i) {
      const int region = static_cast<int>(pointer_at(dispatch, i).region_plus_one) - 1;
      if (region < DispatchList::first_storage_region || fixed_buffers[region]) continue;
      const ir::ConstantPtr& constant = list.plan.storages[region - DispatchList::first_storage_region].constant;
      if (!constant) continue;
      fixed_buffers[region] = weights.find(constant->key);
      if (fixed_buffers[region]) continue;
      const Tensor contents = constant->load();
      fixed_buffers[region] = uploaded(backend.heap(), contents.data(), contents.bytes());
      weights.store(constant->key, fixed_buffers[region]);
    }
  }
}

std::unique_ptr<Runner> VulkanProgram::make_runner() const { return std::make_unique<VulkanRunner>(*this); }

std::string VulkanProgram::describe() const {
  std::string text;
  for (const Dispatch& dispatch : list.dispatches) {
    text += fmt::format("{} [{}, {} workgroups]\n", dispatch.cost.name, dispatch.pipeline.module->name,
                        std::uint64_t{dispatch.groups_x} * dispatch.groups_y * dispatch.groups_z);
  }
  return text;
}

}  // namespace pumice::vulkan
