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

  /// Its note grows when a graph is compiled in a lower tier.
  DeviceInfo info() const override;
  std::shared_ptr<Buffer> allocate(std::size_t bytes) override;
  std::shared_ptr<Buffer> allocate_mailbox(std::size_t bytes) override;
  bool supports(const Node& composite) const override { return has_kernel(composite, hardware()); }
  std::unique_ptr<Program> compile(const Graph& graph, const CompileOptions& options, WeightCache& weights) override;
  std::size_t peak_memory_bytes() const override { return heap_.peak_bytes(); }

  const Context& context() const { return *context_; }
  const Hardware& hardware() const { return context_->adapter.hardware; }
  /// For measuring tiles. No other thread may be compiling.
  void force_tile(const std::optional<MatmulTile>& tile) { context_->adapter.hardware.forced_tile = tile; }
  /// Whether a pipeline that fails is an error, or its graph is planned again a tier lower. No thread may be compiling.
  void keep_to_tier(bool keeps) { keeps_to_tier_ = keeps; }
  /// For tuning, and for running another GPU's shapes. No other thread may be compiling.
  Hardware& mutable_hardware() { return context_->adapter.hardware; }
  Queue& queue() { return queue_; }
  Heap& heap() { return heap_; }
  Pipelines& pipelines() { return pipelines_; }

 private:
  std::unique_ptr<Context> context_;
  Pipelines pipelines_;
  Queue queue_;
  Heap heap_;
  bool keeps_to_tier_;
  mutable std::mutex note_mutex_;
  std::string note_;
};

}  // namespace pumice::vulkan
