#pragma once

#include "backends/vulkan/program.h"
#include "backends/vulkan/relay.h"

namespace pumice::vulkan {

/// Records a program's dispatches once for a set of buffers, and replays them.
class VulkanRunner final : public Runner {
 public:
  explicit VulkanRunner(const VulkanProgram& program);
  ~VulkanRunner() override;

  void bind(const std::vector<std::shared_ptr<Buffer>>& buffers) override;
  void submit(int times) override;
  void wait() override;
  std::vector<KernelTime> profile() override;

 private:
  /// A stretch of the program that is short enough for one submission.
  struct Part {
    VkCommandBuffer commands;
    double work;
  };

  void check_disjoint(const std::vector<std::shared_ptr<Buffer>>& buffers) const;
  /// With `timestamps`, dispatches run one at a time, and a query is written before the first and after each.
  std::vector<Part> record(CommandPool& pool, VkQueryPool timestamps) const;
  /// Records `wait` too.
  void record_dispatch(VkCommandBuffer commands, std::size_t index, Wait wait) const;
  void end_part(const CommandPool& pool, VkCommandBuffer commands) const;
  /// A one-part program several times over, recorded on first use.
  const Part& repeated(int times);
  void run(std::span<const Part> parts, int times);

  const VulkanProgram& program_;
  const Context& context_;
  Queue& queue_;
  /// Arena blocks, then the scratch memory.
  std::vector<std::shared_ptr<Buffer>> arena_;
  std::vector<std::shared_ptr<Buffer>> bound_;
  std::vector<VkDeviceAddress> addresses_;  ///< By region.
  RelayCounters relay_;
  std::optional<OverflowFlags> overflow_;
  CommandPool pool_;
  std::vector<Part> parts_;
  /// Going from one command buffer to the next costs as much as several small kernels, so repeats share one.
  std::array<Part, 17> repeats_{};  ///< By their number.
  std::vector<VkCommandBuffer> batch_;
  std::uint64_t ticket_ = 0;
  bool is_cut_short_ = false;  ///< Whether a submission of the last run failed.
};

}  // namespace pumice::vulkan
