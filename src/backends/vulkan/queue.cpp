#include "backends/vulkan/queue.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "core/check.h"

namespace pumice::vulkan {
namespace {

constexpr std::size_t staging_bytes = std::size_t{32} << 20;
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
  if (context.adapter.hardware.relays) {
    alarm_.emplace(context, sizeof(std::uint32_t), Block::Place::host_for_shaders);
    std::memset(alarm_->mapped(), 0, alarm_->bytes());
  }
  pool_.reserve(most_transfer_batches);
  batch_.reserve(most_transfer_batches + longest_batch);
}

Queue::~Queue() { drain(); }

void Queue::fill_zeros(const Range& range, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (is_writable_now(range)) {
    std::memset(range.mapped, 0, round_up(bytes, 4));
    return;
  }
  context_.vk.CmdFillBuffer(next_transfer(), range.buffer, range.offset, round_up(bytes, 4), 0);
}

void Queue::write(const Range& range, const void* source, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes > 0 && is_writable_now(range)) {
    std::memcpy(range.mapped, source, bytes);
    return;
  }
  for (std::size_t done = 0; done < bytes;) {
    done += stage({range.buffer, range.offset + done}, static_cast<const std::byte*>(source) + done, bytes - done);
  }
}

void Queue::read(const Range& range, void* destination, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  for (std::size_t done = 0; done < bytes; done += staging_bytes) {
    const std::size_t size = std::min(staging_bytes, bytes - done);
    // Uploads that are still staged there come earlier in the queue. Later ones must wait, even if this read fails.
    record_copy(staging_.at(0), {range.buffer, range.offset + done}, size);
    piece_tickets_.fill(last_ticket_ + 1);
    staging_used_ = 0;
    barrier_to_host(context_.vk, transfers_);
    finish();
    std::memcpy(static_cast<std::byte*>(destination) + done, staging_.mapped(), size);
  }
}

void Queue::copy(const Range& to, const Range& from, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  record_copy(to, from, bytes);
}

std::uint64_t Queue::copy_to_host(const Range& to, const Range& from, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  record_copy(to, from, bytes);
  barrier_to_host(context_.vk, transfers_);
  return send({});
}

std::uint64_t Queue::submit(std::span<const VkCommandBuffer> commands) {
  const std::scoped_lock lock(mutex_);
  return send(commands);
}

void Queue::wait(std::uint64_t ticket) {
  wait_quietly(ticket);
  context_.instance->throw_findings();
  throw_if_lost();
}

void Queue::wait_quietly(std::uint64_t ticket) noexcept {
  if (wait_on_timeline(ticket, UINT64_MAX) != VK_SUCCESS) lost_ = true;
}

VkResult Queue::wait_on_timeline(std::uint64_t ticket, std::uint64_t nanoseconds) const noexcept {
  VkSemaphore semaphore = timeline_;
  const VkSemaphoreWaitInfo info{.sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
                                 .semaphoreCount = 1,
                                 .pSemaphores = &semaphore,
                                 .pValues = &ticket};
  return context_.vk.WaitSemaphores(context_.device, &info, nanoseconds);
}

void Queue::drain() noexcept {
  std::unique_lock lock(mutex_);
  try {
    send_transfers();
  } catch (const std::exception&) {
    lost_ = true;  // The caller is about to free memory that they name, so they can never be sent.
  }
  const std::uint64_t ticket = last_ticket_;
  lock.unlock();
  wait_quietly(ticket);
}

void Queue::wait_for(VkSemaphore semaphore, std::uint64_t value) {
  const std::scoped_lock lock(mutex_);
  send_transfers();
  barrier_from_host(context_.vk, next_transfer());
  const Point point{semaphore, value};
  send({}, &point);
}

void Queue::signal(VkSemaphore semaphore, std::uint64_t value) {
  const std::scoped_lock lock(mutex_);
  barrier_to_host(context_.vk, next_transfer());
  const Point point{semaphore, value};
  send({}, nullptr, &point);
}

void Queue::throw_if_lost() const {
  if (alarm_ && *reinterpret_cast<const volatile std::uint32_t*>(alarm_->mapped()) != 0) {
    fail(ErrorKind::device,
         "Vulkan: a kernel gave up waiting for the one before it, so results cannot be trusted; open the device again "
         "with DeviceOptions::relay off (--no-relay)");
  }
  if (lost_) check(VK_ERROR_DEVICE_LOST, "running earlier work");
}

bool Queue::is_writable_now(const Range& range) const {
  if (range.mapped == nullptr || transfers_ != VK_NULL_HANDLE || !batch_.empty()) return false;
  throw_if_lost();
  return wait_on_timeline(last_ticket_, 0) == VK_SUCCESS;
}

void Queue::send_transfers() {
  if (transfers_ != VK_NULL_HANDLE || !batch_.empty()) send({});
}

VkCommandBuffer Queue::next_transfer() {
  throw_if_lost();
  if (transfers_ != VK_NULL_HANDLE) {
    full_barrier(context_.vk, transfers_);
    return transfers_;
  }
  if (pool_.in_use() >= most_transfer_batches) {
    send_transfers();
    wait(last_transfer_ticket_);
    pool_.reset();
  }
  transfers_ = pool_.begin(VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
  return transfers_;
}

void Queue::record_copy(const Range& to, const Range& from, std::size_t bytes) {
  const VkBufferCopy region{from.offset, to.offset, bytes};
  context_.vk.CmdCopyBuffer(next_transfer(), from.buffer, to.buffer, 1, &region);
}

std::size_t Queue::stage(const Range& to, const std::byte* source, std::size_t bytes) {
  const std::size_t piece_bytes = staging_bytes / piece_tickets_.size();
  std::uint64_t& ticket = piece_tickets_[staging_used_ / piece_bytes];
  if (staging_used_ % piece_bytes == 0) {
    if (ticket > last_ticket_) send_transfers();
    wait(ticket);
  }
  bytes = std::min(bytes, piece_bytes - staging_used_ % piece_bytes);
  std::memcpy(staging_.mapped() + staging_used_, source, bytes);
  record_copy(to, staging_.at(staging_used_), bytes);
  ticket = last_ticket_ + 1;  // The next submission that succeeds takes this copy along.
  staging_used_ = round_up(staging_used_ + bytes, 256) % staging_bytes;
  if (staging_used_ % piece_bytes == 0) send({});
  return bytes;
}

std::uint64_t Queue::send(std::span<const VkCommandBuffer> commands, const Point* wait, const Point* signal) {
  throw_if_lost();
  if (transfers_ != VK_NULL_HANDLE) {
    batch_.push_back(std::exchange(transfers_, VK_NULL_HANDLE));
    const VkResult ended = context_.vk.EndCommandBuffer(batch_.back());
    if (ended != VK_SUCCESS) lost_ = true;
    check(ended, "recording transfers");
  }
  const std::size_t transfers = batch_.size();
  batch_.insert(batch_.end(), commands.begin(), commands.end());

  const std::array<VkSemaphore, 2> signalled{timeline_, signal != nullptr ? signal->semaphore : VK_NULL_HANDLE};
  const std::array<std::uint64_t, 2> values{last_ticket_ + 1, signal != nullptr ? signal->value : 0};
  const std::uint32_t signals = signal != nullptr ? 2 : 1;
  const std::uint32_t waits = wait != nullptr ? 1 : 0;
  const VkPipelineStageFlags all_stages = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
  const VkTimelineSemaphoreSubmitInfo timeline{
      VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, nullptr, waits,
      wait != nullptr ? &wait->value : nullptr,         signals, values.data()};
  const VkSubmitInfo info{VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          &timeline,
                          waits,
                          wait != nullptr ? &wait->semaphore : nullptr,
                          &all_stages,
                          static_cast<std::uint32_t>(batch_.size()),
                          batch_.data(),
                          signals,
                          signalled.data()};
  std::unique_lock<std::mutex> shared_queue;
  if (context_.queue_mutex != nullptr) shared_queue = std::unique_lock(*context_.queue_mutex);
  const VkResult result = context_.vk.QueueSubmit(context_.queue, 1, &info, VK_NULL_HANDLE);
  if (result != VK_SUCCESS) {
    // Vulkan promises that a submission which runs out of memory changes nothing.
    if (result != VK_ERROR_OUT_OF_HOST_MEMORY && result != VK_ERROR_OUT_OF_DEVICE_MEMORY) lost_ = true;
    batch_.resize(transfers);
    check(result, "submitting work");
  }
  batch_.clear();
  ++last_ticket_;
  if (transfers > 0) last_transfer_ticket_ = last_ticket_;
  return last_ticket_;
}

void Queue::finish() {
  send_transfers();
  wait(last_ticket_);
  pool_.reset();
}

}  // namespace pumice::vulkan
