#include "backends/vulkan/runner.h"

#include <cstring>

#include "core/check.h"
#include "core/range_set.h"

namespace pumice::vulkan {
namespace {

/// In FLOPs: moving a byte takes about as long as 50, and a launch as 10 million.
double work_of(const Dispatch& dispatch) { return dispatch.cost.flops + 50 * dispatch.cost.bytes + 1e7; }

/// Some systems reset a device whose submission runs for 2 s. This much takes a slow compute unit a fifth of that.
double work_limit(const Hardware& hardware) { return 2e10 * hardware.compute_units; }

}  // namespace

VulkanRunner::VulkanRunner(const VulkanProgram& program)
    : program_(program),
      context_(program.backend.context()),
      queue_(program.backend.queue()),
      relay_(program.list.dispatches, program.backend.heap(), queue_),
      pool_(context_) {
  for (const std::size_t bytes : program.list.plan.block_bytes)
    arena_.push_back(program.backend.heap().allocate(bytes));
  arena_.push_back(program.backend.heap().allocate(program.list.scratch_bytes));
  batch_.reserve(Queue::longest_batch);
  const std::vector<std::string>& sites = program.list.overflow_sites;
  if (!sites.empty()) overflow_.emplace(context_, queue_.overflow_watch(), sites);
}

VulkanRunner::~VulkanRunner() { queue_.wait_quietly(ticket_); }

void VulkanRunner::check_disjoint(const std::vector<std::shared_ptr<Buffer>>& buffers) const {
  // Two of an application's ranges may share memory.
  RangeSet taken;
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const VkDeviceAddress begin = DeviceBuffer::from(*buffers[i], queue_).at(0).address;
    const VkDeviceAddress end = begin + buffers[i]->size();
    PUMICE_CHECK(i < program_.inputs || !taken.overlap_end(begin, end),
                 "Vulkan: an output or a state overlaps another tensor of its session");
    taken.insert(begin, end);
  }
}

void VulkanRunner::bind(const std::vector<std::shared_ptr<Buffer>>& buffers) {
  check_disjoint(buffers);
  const auto address = [&](const std::shared_ptr<Buffer>& buffer, std::size_t offset = 0) {
    return buffer ? DeviceBuffer::from(*buffer, queue_).at(offset).address : 0;
  };
  addresses_ = {address(program_.fixed_buffers[DispatchList::table_region]), address(arena_.back()),
                overflow_ ? overflow_->address() : 0};
  for (const plan::Storage& storage : program_.list.plan.storages) {
    if (storage.kind == plan::Storage::Kind::binding) {
      addresses_.push_back(address(buffers[storage.slot]));
    } else {
      addresses_.push_back(storage.block >= 0 ? address(arena_[storage.block], storage.offset)
                                              : address(program_.fixed_buffers[addresses_.size()]));
    }
  }
  queue_.wait(ticket_);
  parts_.clear();
  repeats_ = {};
  pool_.reset();
  bound_ = buffers;
  parts_ = record(pool_, VK_NULL_HANDLE);
}

void VulkanRunner::record_dispatch(VkCommandBuffer commands, std::size_t index, Wait wait) const {
  const Dispatch& dispatch = program_.list.dispatches[index];
  std::array<VkDeviceAddress, max_params_bytes / sizeof(VkDeviceAddress)> params{};
  std::memcpy(params.data(), dispatch.params.data(), dispatch.params.size());
  for (int i = 0; i < dispatch.pointers; ++i) {
    const Pointer pointer = pointer_at(dispatch, i);
    params[i] = pointer.region_plus_one == 0 ? 0 : addresses_[pointer.region_plus_one - 1] + pointer.offset;
  }
  if (dispatch.uses_counters) params.back() = relay_.address_for(index, wait == Wait::counter);
  const Api& vk = context_.vk;
  if (wait == Wait::barrier) compute_barrier(vk, commands);
  vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, program_.pipelines[index]);
  vk.CmdPushConstants(commands, program_.backend.pipelines().layout(), VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof params,
                      params.data());
  vk.CmdDispatch(commands, dispatch.groups_x, dispatch.groups_y, dispatch.groups_z);
}

void VulkanRunner::end_part(const CommandPool& pool, VkCommandBuffer commands) const {
  if (relay_.in_use() || overflow_) barrier_to_host(context_.vk, commands);  // For the alarm and the flags.
  pool.end(commands);
}

std::vector<VulkanRunner::Part> VulkanRunner::record(CommandPool& pool, VkQueryPool timestamps) const {
  const Api& vk = context_.vk;
  const std::vector<Dispatch>& dispatches = program_.list.dispatches;
  const bool timed = timestamps != VK_NULL_HANDLE;
  std::vector<Part> parts;
  for (std::uint32_t i = 0; i < dispatches.size(); ++i) {
    Wait wait = timed ? Wait::barrier : dispatches[i].wait;
    if (parts.empty() || parts.back().work + work_of(dispatches[i]) > work_limit(context_.adapter.hardware)) {
      parts.push_back({pool.begin(VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT), 0});
      wait = Wait::none;  // It begins with a barrier.
    }
    VkCommandBuffer commands = parts.back().commands;
    if (timed && i == 0) {
      vk.CmdResetQueryPool(commands, timestamps, 0, static_cast<std::uint32_t>(dispatches.size() + 1));
      vk.CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps, 0);
    }
    record_dispatch(commands, i, wait);
    if (timed) vk.CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps, i + 1);
    parts.back().work += work_of(dispatches[i]);
  }
  for (const Part& part : parts) end_part(pool, part.commands);
  return parts;
}

const VulkanRunner::Part& VulkanRunner::repeated(int times) {
  if (times == 1) return parts_[0];
  if (repeats_[times].commands != VK_NULL_HANDLE) return repeats_[times];
  const std::vector<Dispatch>& dispatches = program_.list.dispatches;
  VkCommandBuffer commands = pool_.begin(VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT);
  for (std::size_t i = 0; i < dispatches.size() * times; ++i) {
    const std::size_t index = i % dispatches.size();
    record_dispatch(commands, index, index == 0 && i > 0 ? Wait::barrier : dispatches[index].wait);
  }
  end_part(pool_, commands);
  return repeats_[times] = {commands, parts_[0].work * times};
}

void VulkanRunner::run(std::span<const Part> parts, int times) {
  if (overflow_) overflow_->note_submission();
  if (is_cut_short_) relay_.reset();
  is_cut_short_ = true;
  double work = 0;
  batch_.clear();
  for (int i = 0; i < times; ++i) {
    for (const Part& part : parts) {
      const bool is_full =
          batch_.size() == Queue::longest_batch || work + part.work > work_limit(context_.adapter.hardware);
      if (is_full && !batch_.empty()) {
        ticket_ = queue_.submit(batch_);
        batch_.clear();
        work = 0;
      }
      batch_.push_back(part.commands);
      work += part.work;
    }
  }
  ticket_ = queue_.submit(batch_);
  is_cut_short_ = false;
}

void VulkanRunner::submit(int times) {
  if (parts_.size() != 1) return run(parts_, times);
  const double within_limit = work_limit(context_.adapter.hardware) / parts_[0].work;
  const auto most = static_cast<int>(std::clamp(within_limit, 1.0, static_cast<double>(repeats_.size() - 1)));
  if (times >= most) run({&repeated(most), 1}, times / most);
  if (times % most > 0) run({&repeated(times % most), 1}, 1);
}

void VulkanRunner::wait() {
  queue_.wait(ticket_);
  if (overflow_) overflow_->check();
}

std::vector<KernelTime> VulkanRunner::profile() {
  const std::vector<Dispatch>& dispatches = program_.list.dispatches;
  const std::uint32_t valid_bits = context_.adapter.queue_families[context_.family].timestampValidBits;
  if (valid_bits == 0 || dispatches.empty()) return Runner::profile();

  std::vector<std::uint64_t> ticks(dispatches.size() + 1);
  const auto count = static_cast<std::uint32_t>(ticks.size());
  const VkQueryPoolCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, .queryType = VK_QUERY_TYPE_TIMESTAMP, .queryCount = count};
  Owned<VkQueryPool> timestamps(context_.device, context_.vk.DestroyQueryPool);
  context_.check(context_.vk.CreateQueryPool(context_.device, &info, nullptr, timestamps.out()), "creating timestamps");
  CommandPool pool(context_);
  try {
    run(record(pool, timestamps), 1);
  } catch (const std::exception&) {
    queue_.wait_quietly(ticket_);  // Earlier parts may be using the pool.
    throw;
  }
  wait();
  context_.check(context_.vk.GetQueryPoolResults(context_.device, timestamps, 0, count, 8 * ticks.size(), ticks.data(),
                                                 8, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
                 "reading timestamps");

  const auto microseconds = [&](std::size_t from, std::size_t to) {
    const std::uint64_t elapsed = (ticks[to] - ticks[from]) & (UINT64_MAX >> (64 - valid_bits));
    return static_cast<double>(elapsed) * context_.adapter.properties.limits.timestampPeriod / 1e3;
  };
  std::vector<KernelTime> times;
  for (std::size_t i = 0; i < dispatches.size(); ++i) {
    const plan::KernelCost& cost = dispatches[i].cost;
    times.push_back({{}, cost.name, microseconds(0, i), microseconds(i, i + 1), cost.bytes, cost.flops});
  }
  return times;
}

}  // namespace pumice::vulkan
