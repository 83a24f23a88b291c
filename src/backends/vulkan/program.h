#pragma once

#include "backends/vulkan/backend.h"

namespace pumice::vulkan {

/// A dispatch list with its pipelines and its weights.
class VulkanProgram final : public Program {
 public:
  VulkanProgram(VulkanBackend& backend, DispatchList list, std::size_t inputs, WeightCache& weights);

  std::unique_ptr<Runner> make_runner() const override;
  PlanCounts counts() const override { return list.counts(); }
  std::string describe() const override;

  VulkanBackend& backend;
  const DispatchList list;
  const std::size_t inputs;           ///< How many of the bound buffers, from the first, are only read.
  std::vector<VkPipeline> pipelines;  ///< For each dispatch.
  /// By region: the tables and the constants that dispatches read. Null for the rest.
  std::vector<std::shared_ptr<Buffer>> fixed_buffers;

 private:
  void upload_constants(WeightCache& weights);
};

/// The pointers at the start of a dispatch's params.
Pointer pointer_at(const Dispatch& dispatch, int index);

}  // namespace pumice::vulkan
