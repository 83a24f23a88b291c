#include "backends/vulkan/encoder.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/arithmetic.h"
#include "core/check.h"

namespace pumice::vulkan {

std::uint32_t to_word(std::int64_t value) {
  if (value < INT32_MIN || value > UINT32_MAX) {
    fail(ErrorKind::unsupported, "Vulkan: a size or offset of {} does not fit in 32 bits", value);
  }
  return static_cast<std::uint32_t>(value);
}

void Encoder::begin(const plan::Kernel& kernel) {
  cost_ = kernel.cost();
  scratch_used_ = 0;
  current_.clear();
  for (const plan::View* view : kernel.reads()) note_access(current_, *view, false);
  lowered_ = nullptr;
  for (const plan::View* view : kernel.writes()) {
    note_access(current_, *view, true);
    const ir::OriginPtr& origin = list_.plan.storages[view->storage].origin;
    if (lowered_ == nullptr && view->dtype == DType::f16 && origin && origin->is_lowered) lowered_ = origin.get();
  }
}

Pointer Encoder::overflow_flag() {
  if (lowered_ == nullptr) return {};
  list_.overflow_sites.push_back(lowered_->label);
  return {DispatchList::overflow_region + 1, to_word(4 * (std::ssize(list_.overflow_sites) - 1))};
}

void Encoder::note_access(std::vector<Access>& accesses, const plan::View& view, bool written) const {
  const plan::Storage& storage = list_.plan.storages[view.storage];
  if (storage.bytes() > hardware_.max_bytes || storage.elements > INT32_MAX) {
    fail(ErrorKind::unsupported, "Vulkan: {} needs a tensor of {} elements in {} bytes; the limits are {} and {}",
         cost_.name, storage.elements, storage.bytes(), INT32_MAX, hardware_.max_bytes);
  }
  if (storage.kind == plan::Storage::Kind::temporary) {
    accesses.push_back({storage.block, storage.offset, storage.offset + storage.bytes(), written});
  } else if (storage.kind == plan::Storage::Kind::binding) {
    accesses.push_back({-2 - storage.slot, 0, storage.bytes(), written});
  }
}

Pointer Encoder::pointer(const plan::View& view) const {
  if (!view) return {};
  return {to_word(DispatchList::first_storage_region + view.storage + 1),
          to_word(view.offset * static_cast<std::int64_t>(size_of(view.dtype)))};
}

Pointer Encoder::scratch(std::size_t bytes) {
  const std::size_t offset = std::exchange(scratch_used_, round_up(scratch_used_ + bytes, plan::arena_alignment));
  list_.scratch_bytes = std::max(list_.scratch_bytes, scratch_used_);
  current_.push_back({-1, offset, scratch_used_, true});
  return {DispatchList::scratch_region + 1, to_word(offset)};
}

Pointer Encoder::add_table(std::span<const std::byte> table) {
  const std::size_t offset = round_up(list_.tables.size(), 16);
  list_.tables.resize(offset);
  list_.tables.insert(list_.tables.end(), table.begin(), table.end());
  return {DispatchList::table_region + 1, to_word(offset)};
}

void Encoder::order(Dispatch& dispatch, const Launch& launch, const Module* relay) {
  // Each workgroup pays for a wait and a signal. Past a few waves of them, one barrier is cheaper.
  const bool can_relay = hardware_.relays && relay != nullptr && launch.groups <= 4 * hardware_.compute_units;
  std::vector<Access> early, polled;
  for (const plan::View* view : launch.early_reads) {
    if (*view) note_access(early, *view, false);
  }
  for (const plan::View* view : launch.polled_reads) {
    if (!*view) continue;
    dispatch.polled.push_back(view->storage);
    note_access(polled, *view, false);
  }
  const auto is_set_aside = [&](int storage) { return list_.plan.storages[storage].block == list_.polled_block; };
  if (!std::ranges::all_of(dispatch.polled, is_set_aside)) polled.clear();
  dispatch.wait = ordering_.add(current_, can_relay, early, polled);
  dispatch.pipeline.polls = dispatch.wait == Wait::operands;
  if (is_relayed(dispatch.wait)) {
    Dispatch& previous = list_.dispatches.back();
    previous.pipeline.module = last_relay_;
    dispatch.pipeline.module = relay;
    previous.uses_counters = dispatch.uses_counters = true;
  }
  last_relay_ = relay;
}

void Encoder::add_dispatch(PipelineKey key, std::span<const std::byte> params, int pointers, const Launch& launch,
                           const Module* relay) {
  if (launch.loop_trips > hardware_.max_loop_trips) {
    fail(ErrorKind::unsupported, "Vulkan: {} needs loops of {} trips, and this driver stops after {}", cost_.name,
         launch.loop_trips, hardware_.max_loop_trips);
  }
  constexpr std::int64_t longest_axis = 65535;
  const std::int64_t rows = ceil_div(launch.groups, longest_axis);
  PUMICE_ASSERT(rows >= 1 && rows <= longest_axis);

  if (const plan::Epilogue* epilogue = launch.epilogue) {
    const auto bits = [](float x) { return std::bit_cast<std::uint32_t>(x); };
    key.epilogue = {Word(epilogue->activation.value_or(ir::Op::input)).bits, bits(epilogue->alpha), bits(epilogue->low),
                    bits(epilogue->high)};
  }

  // A kernel's bytes and FLOPs go to its first dispatch.
  plan::KernelCost cost = std::exchange(cost_, {cost_.name});
  if (launch.phase != nullptr) cost.name += fmt::format(" ({})", launch.phase);
  Dispatch dispatch{.pipeline = std::move(key),
                    .params = {params.begin(), params.end()},
                    .pointers = pointers,
                    .groups_x = to_word(ceil_div(launch.groups, rows)),
                    .groups_y = to_word(rows),
                    .groups_z = to_word(launch.layers),
                    .cost = std::move(cost)};
  order(dispatch, launch, relay);
  list_.dispatches.push_back(std::move(dispatch));
}

}  // namespace pumice::vulkan
