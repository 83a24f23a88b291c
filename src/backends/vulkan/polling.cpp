#include "backends/vulkan/polling.h"

#include <set>

#include "core/arithmetic.h"
#include "plan/kernels/elementwise.h"

namespace pumice::vulkan {
namespace {

// Marking costs a dispatch, which a few polls do not repay, and a pass over the block.
constexpr std::size_t fewest_storages = 3;
constexpr std::size_t most_storage_bytes = std::size_t{1} << 20, most_block_bytes = std::size_t{16} << 20;

std::set<int> polled_storages(const plan::Plan& plan, const std::vector<Dispatch>& dispatches) {
  std::vector<int> writers(plan.storages.size());
  for (const plan::Kernel& kernel : plan.kernels) {
    for (const plan::View* view : kernel.writes()) ++writers[view->storage];
  }
  const auto suits = [&](int index) {
    const plan::Storage& storage = plan.storages[index];
    return storage.kind == plan::Storage::Kind::temporary && storage.dtype == DType::f16 && writers[index] == 1 &&
           storage.bytes() <= most_storage_bytes;
  };
  std::set<int> polled;
  for (const Dispatch& dispatch : dispatches) {
    if (is_relayed(dispatch.wait) && std::ranges::all_of(dispatch.polled, suits)) {
      polled.insert(dispatch.polled.begin(), dispatch.polled.end());
    }
  }
  return polled;
}

}  // namespace

std::optional<int> set_aside_polled_storages(plan::Plan& plan, const std::vector<Dispatch>& dispatches) {
  const std::set<int> polled = polled_storages(plan, dispatches);
  if (polled.size() < fewest_storages) return std::nullopt;
  const auto block = static_cast<int>(plan.block_bytes.size());
  std::size_t bytes = 0;
  for (const int index : polled) {
    plan::Storage& storage = plan.storages[index];
    if (bytes + storage.bytes() > most_block_bytes) break;
    storage.block = block;
    storage.offset = bytes;
    bytes += round_up(storage.bytes(), plan::arena_alignment);
  }
  plan.block_bytes.push_back(bytes);

  const auto words = static_cast<std::int64_t>(bytes / sizeof(std::int32_t));
  const plan::View whole = plan::dense_view(static_cast<int>(plan.storages.size()), DType::i32, {words});
  plan.storages.push_back({.dtype = DType::i32, .elements = words, .block = block});
  const plan::Instruction all_ones{.op = ir::Op::constant, .dtype = DType::i32, .integer = -1};
  plan.kernels.insert(plan.kernels.begin(), plan::Elementwise{{}, {all_ones}, whole});
  return block;
}

}  // namespace pumice::vulkan
