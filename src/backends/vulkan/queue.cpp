#include "backends/vulkan/queue.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"

namespace pumice::vulkan {
namespace {

constexpr std::size_t staging_bytes = std::size_t{32} << 20;
/// A large upload is sent in pieces of this size, so that the device copies one while the host fills the next.
constexpr std::size_t piece_bytes = std::size_t{4} << 20;
constexpr std::size_t most_transfer_batches = 64;

}  // namespace

Queue::Queue(const Context& context)
    : context_(context),
      timeline_(context.device, context.vk.DestroySemaphore),
      staging_(context, staging_bytes, Block::Place::host),
      pool_(context) {
  const VkSemaphoreTypeCreateInfo type{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                       .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE};
  const VkSemaphoreCreateInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type};
  context.check(context.vk.CreateSemaphore(context.device, &info, nullptr, timeline_.out()), "creating a semaphore");
}

Queue::~Queue() { drain(); }

void Queue::fill_zeros(const Range& range, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  context_.vk.CmdFillBuffer(next_transfer(), range.buffer, range.offset, round_up(bytes, 4), 0);
}

void Queue::write(const Range& range, const void* source, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t done = 0; done < bytes; done += piece_bytes) {
    const std::size_t size = std::min(piece_bytes, bytes - done);
    const VkBufferCopy region{reserve_staging(size), range.offset + done, size};
    std::memcpy(staging_.mapped() + region.srcOffset, static_cast<const std::byte*>(source) + done, size);
    context_.vk.CmdCopyBuffer(next_transfer(), staging_.at(0).buffer, range.buffer, 1, &region);
    if (size == piece_bytes) send({});
  }
}

void Queue::read(const Range& range, void* destination, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t done = 0; done < bytes; done += staging_bytes) {
    const std::size_t size = std::min(staging_bytes, bytes - done);
    const VkBufferCopy region{range.offset + done, reserve_staging(size), size};
    VkCommandBuffer commands = next_transfer();
    context_.vk.CmdCopyBuffer(commands, range.buffer, staging_.at(0).buffer, 1, &region);
    const VkMemoryBarrier to_host{VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_TRANSFER_WRITE_BIT, VK_ACCESS_HOST_READ_BIT};
    context_.vk.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &to_host, 0,
                                   nullptr, 0, nullptr);
    finish();
    std::memcpy(static_cast<std::byte*>(destination) + done, staging_.mapped() + region.dstOffset, size);
  }
}

void Queue::copy(const Range& to, const Range& from, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  const VkBufferCopy region{from.offset, to.offset, bytes};
  context_.vk.CmdCopyBuffer(next_transfer(), from.buffer, to.buffer, 1, &region);
}

std::uint64_t Queue::submit(std::span<const VkCommandBuffer> commands) {
  const std::scoped_lock lock(mutex_);
  return send(commands);
}

void Queue::wait(std::uint64_t ticket) const {
  VkSemaphore semaphore = timeline_;
  const VkSemaphoreWaitInfo info{
      .sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, .semaphoreCount = 1, .pSemaphores = &semaphore, .pValues = &ticket};
  context_.check(context_.vk.WaitSemaphores(context_.device, &info, UINT64_MAX), "waiting for its work");
}

void Queue::drain() noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    finish();
  } catch (const std::exception&) {
    lost_ = true;  // The next call reports it.
  }
}

void Queue::wait_for(VkSemaphore semaphore, std::uint64_t value) {
  const std::scoped_lock lock(mutex_);
  send({});
  // The wait holds back only its own batch; this barrier passes it on to the later ones.
  next_transfer();
  const Point point{semaphore, value};
  send({}, &point);
}

void Queue::signal(VkSemaphore semaphore, std::uint64_t value) {
  const std::scoped_lock lock(mutex_);
  const Point point{semaphore, value};
  send({}, nullptr, &point);
}

VkCommandBuffer Queue::next_transfer() {
  if (transfers_ != VK_NULL_HANDLE) {
    full_barrier(context_.vk, transfers_);
    return transfers_;
  }
  if (pool_.in_use() >= most_transfer_batches) {
    wait(last_transfer_ticket_);
    pool_.reset();
  }
  transfers_ = pool_.begin(VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
  return transfers_;
}

std::size_t Queue::reserve_staging(std::size_t bytes) {
  if (staging_used_ + bytes > staging_bytes) {
    if (transfers_ != VK_NULL_HANDLE) send({});
    wait(last_transfer_ticket_);
    staging_used_ = 0;
  }
  return std::exchange(staging_used_, round_up(staging_used_ + bytes, 256));
}

std::uint64_t Queue::send(std::span<const VkCommandBuffer> commands, const Point* wait, const Point* signal) {
  // Transfers that never reached the device would leave later results silently wrong.
  if (lost_) context_.check(VK_ERROR_DEVICE_LOST, "running earlier work");
  lost_ = true;
  batch_.clear();
  const bool has_transfers = transfers_ != VK_NULL_HANDLE;
  if (has_transfers) {
    batch_.push_back(std::exchange(transfers_, VK_NULL_HANDLE));
    vulkan::check(context_.vk.EndCommandBuffer(batch_[0]), "recording");
  }
  batch_.insert(batch_.end(), commands.begin(), commands.end());

  const std::array<VkSemaphore, 2> signalled{timeline_, signal != nullptr ? signal->semaphore : VK_NULL_HANDLE};
  const std::array<std::uint64_t, 2> values{last_ticket_ + 1, signal != nullptr ? signal->value : 0};
  const std::uint32_t signals = signal != nullptr ? 2 : 1;
  const std::uint32_t waits = wait != nullptr ? 1 : 0;
  const VkPipelineStageFlags all_stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  const VkTimelineSemaphoreSubmitInfo timeline{VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, waits,
                                               wait != nullptr ? &wait->value : nullptr, signals, values.data()};
  const VkSubmitInfo info{VK_STRUCTURE_TYPE_SUBMIT_INFO, &timeline, waits, wait != nullptr ? &wait->semaphore : nullptr,
                          &all_stages, static_cast<std::uint32_t>(batch_.size()), batch_.data(), signals, signalled.data()};
  std::unique_lock<std::mutex> shared_queue;
  if (context_.queue_mutex != nullptr) shared_queue = std::unique_lock(*context_.queue_mutex);
  const VkResult result = context_.vk.QueueSubmit(context_.queue, 1, &info, VK_NULL_HANDLE);
  lost_ = result != VK_SUCCESS;
  if (!lost_) ++last_ticket_;
  if (has_transfers) last_transfer_ticket_ = last_ticket_;
  context_.check(result, "submitting work");
  return last_ticket_;
}

void Queue::finish() {
  if (transfers_ != VK_NULL_HANDLE && !lost_) send({});
  wait(last_ticket_);
  if (lost_) context_.check(VK_ERROR_DEVICE_LOST, "running earlier work");
  pool_.reset();
  staging_used_ = 0;
}

}  // namespace pumice::vulkan
