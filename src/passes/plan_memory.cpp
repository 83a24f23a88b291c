#include <algorithm>

#include "core/arithmetic.h"
#include "core/check.h"
#include "passes/plan_passes.h"

namespace pumice::passes {
namespace {

struct Lifetime {
  plan::Storage* storage = nullptr;
  int first = 0, last = 0;  ///< Kernel indices.
  std::size_t bytes = 0;
};

std::vector<Lifetime> lifetimes_of(plan::Plan& plan) {
  std::vector<Lifetime> lifetimes(plan.storages.size());
  for (int i = 0; i < std::ssize(plan.kernels); ++i) {
    for (const auto& views : {plan::reads_of(plan.kernels[i]), plan::writes_of(plan.kernels[i])}) {
      for (const plan::View* view : views) {
        plan::Storage& storage = plan.storages[view->storage];
        Lifetime& lifetime = lifetimes[view->storage];
        if (storage.kind != plan::Storage::Kind::temporary) continue;
        const auto bytes = static_cast<std::size_t>(round_up(storage.bytes(), plan::arena_alignment));
        lifetime = {&storage, lifetime.storage != nullptr ? lifetime.first : i, i, bytes};
      }
    }
  }
  std::erase_if(lifetimes, [](const Lifetime& lifetime) { return lifetime.storage == nullptr; });
  return lifetimes;
}

/// The lowest offset that is free for the whole of `lifetime`. `placed` is sorted by offset.
std::size_t first_gap(const std::vector<Lifetime>& placed, const Lifetime& lifetime) {
  std::size_t offset = 0;
  for (const Lifetime& other : placed) {
    if (other.last < lifetime.first || lifetime.last < other.first) continue;
    if (offset + lifetime.bytes <= other.storage->offset) break;
    offset = std::max(offset, other.storage->offset + other.bytes);
  }
  return offset;
}

}  // namespace

void plan_memory(plan::Plan& plan, const plan::Target& target) {
  std::vector<Lifetime> lifetimes = lifetimes_of(plan);
  // Largest first: the small ones then fill the gaps.
  std::ranges::stable_sort(lifetimes, std::greater{}, &Lifetime::bytes);
  std::vector<std::vector<Lifetime>> blocks;
  for (const Lifetime& lifetime : lifetimes) {
    if (lifetime.bytes > target.max_block_bytes) {
      fail(ErrorKind::unsupported, "graph '{}' needs a tensor of {} bytes, and this device's limit is {}", plan.name,
           lifetime.bytes, target.max_block_bytes);
    }
    std::size_t block = 0;
    while (block < blocks.size() && first_gap(blocks[block], lifetime) + lifetime.bytes > target.max_block_bytes)
      ++block;
    blocks.resize(std::max(blocks.size(), block + 1));
    plan.block_bytes.resize(blocks.size());

    std::vector<Lifetime>& placed = blocks[block];
    const std::size_t offset = first_gap(placed, lifetime);
    lifetime.storage->block = static_cast<int>(block);
    lifetime.storage->offset = offset;
    plan.block_bytes[block] = std::max(plan.block_bytes[block], offset + lifetime.bytes);
    placed.insert(std::ranges::upper_bound(placed, offset, {}, [](const Lifetime& l) { return l.storage->offset; }),
                  lifetime);
  }
}

}  // namespace pumice::passes
