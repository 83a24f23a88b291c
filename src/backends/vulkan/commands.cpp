#include "backends/vulkan/commands.h"

namespace pumice::vulkan {
namespace {

constexpr VkPipelineStageFlags work_stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
constexpr VkAccessFlags work_reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
constexpr VkAccessFlags work_writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;

void memory_barrier(const Api& vk, VkCommandBuffer commands, VkPipelineStageFlags earlier, VkAccessFlags writes,
                    VkPipelineStageFlags later, VkAccessFlags accesses) {
  const VkMemoryBarrier barrier{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, writes, accesses};
  vk.CmdPipelineBarrier(commands, earlier, later, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

}  // namespace

CommandPool::CommandPool(const Context& context)
    : context_(context), pool_(context.device, context.vk.DestroyCommandPool) {
  buffers_.reserve(8);  // A runner then records its repeats without allocating.
  const VkCommandPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .queueFamilyIndex = context.family};
  context.check(context.vk.CreateCommandPool(context.device, &info, nullptr, pool_.out()), "creating a command pool");
}

VkCommandBuffer CommandPool::begin(VkCommandBufferUsageFlags usage) {
  if (used_ == buffers_.size()) {
    const VkCommandBufferAllocateInfo info{
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool_, .commandBufferCount = 1};
    VkCommandBuffer fresh = VK_NULL_HANDLE;
    context_.check(context_.vk.AllocateCommandBuffers(context_.device, &info, &fresh), "allocating commands");
    buffers_.push_back(fresh);
  }
  VkCommandBuffer commands = buffers_[used_++];
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, .flags = usage};
  context_.check(context_.vk.BeginCommandBuffer(commands, &info), "recording commands");
  full_barrier(context_.vk, commands);
  return commands;
}

void CommandPool::end(VkCommandBuffer commands) const {
  context_.check(context_.vk.EndCommandBuffer(commands), "recording commands");
}

void CommandPool::reset() {
  if (used_ > 0) context_.check(context_.vk.ResetCommandPool(context_.device, pool_, 0), "resetting commands");
  used_ = 0;
}

void full_barrier(const Api& vk, VkCommandBuffer commands) {
  memory_barrier(vk, commands, work_stages, work_writes, work_stages, work_reads | work_writes);
}

void barrier_to_host(const Api& vk, VkCommandBuffer commands) {
  memory_barrier(vk, commands, work_stages, work_writes, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
}

void barrier_from_host(const Api& vk, VkCommandBuffer commands) {
  memory_barrier(vk, commands, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_WRITE_BIT, work_stages,
                 work_reads | work_writes);
}

void compute_barrier(const Api& vk, VkCommandBuffer commands) {
  constexpr VkPipelineStageFlags stage = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
  memory_barrier(vk, commands, stage, VK_ACCESS_SHADER_WRITE_BIT, stage,
                 VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
}

}  // namespace pumice::vulkan
