#pragma once

#include "backends/vulkan/heap.h"
#include "backends/vulkan/pipelines.h"
#include "passes/graph/overflow.h"

namespace pumice::vulkan {

class VulkanBackend final : public Backend,
                            public passes::WatchesOverflow,
                            public std::enable_shared_from_this<VulkanBackend> {
 public:
  VulkanBackend(std::unique_ptr<Context> context, const DeviceOptions& options);

  /// Throws if `device` is not a Vulkan device.
  static VulkanBackend& of(const Device& device);

  DeviceInfo info() const override { return context_->adapter.info; }
  std::shared_ptr<Buffer> allocate(std::size_t bytes) override;
  std::shared_ptr<Buffer> allocate_mailbox(std::size_t bytes) override;
  bool supports(const Node& composite) const override { return has_kernel(composite, hardware()); }
  std::unique_ptr<Program> compile(const Graph& graph, const CompileOptions& options, WeightCache& weights) override;
  std::size_t peak_memory_bytes() const override { return heap_.peak_bytes(); }

  const Context& context() const { return *context_; }
  const Hardware& hardware() const { return context_->adapter.hardware; }
  /// For measuring tiles. No other thread may be compiling.
  void force_tile(const std::optional<MatmulTile>& tile) { context_->adapter.hardware.forced_tile = tile; }
  Queue& queue() { return queue_; }
  Heap& heap() { return heap_; }
  Pipelines& pipelines() { return pipelines_; }

 private:
  std::unique_ptr<Context> context_;
  Pipelines pipelines_;
  Queue queue_;
  Heap heap_;
};

}  // namespace pumice::vulkan
