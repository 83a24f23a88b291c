#pragma once

#include <future>
#include <map>

#include "backends/vulkan/context.h"
#include "backends/vulkan/dispatch.h"

namespace pumice::vulkan {

/// Every pipeline of a device, each compiled once. Any thread may call it.
class Pipelines {
 public:
  Pipelines(const Context& context, const DeviceOptions& options);

  /// The pipeline of each dispatch. Those that are new are compiled in parallel, then saved to the cache on disk.
  std::vector<VkPipeline> get(const std::vector<Dispatch>& dispatches);
  VkPipelineLayout layout() const { return layout_; }
  std::size_t count() const;

 private:
  struct Entry {
    explicit Entry(const Context& context) : pipeline(context.device, context.vk.DestroyPipeline) {}
    std::mutex compiling;
    Owned<VkPipeline> pipeline;
  };

  void compile(const PipelineKey& key, Entry& entry);
  void save();

  const Context& context_;
  Owned<VkPipelineLayout> layout_;
  Owned<VkPipelineCache> cache_;
  std::string cache_path_, identity_;
  mutable std::mutex mutex_;
  std::size_t saved_bytes_ = 0;
  std::map<PipelineKey, Entry> entries_;
};

}  // namespace pumice::vulkan
