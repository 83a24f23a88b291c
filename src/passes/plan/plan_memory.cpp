#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/range_set.h"
#include "passes/plan/passes.h"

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
    for (const auto& views : {plan.kernels[i].reads(), plan.kernels[i].writes()}) {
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

/// Which bytes of one block are taken during which kernels, as a segment tree over the kernels.
class Occupancy {
 public:
  explicit Occupancy(std::size_t kernels) : leaves_(std::bit_ceil(kernels)), nodes_(2 * leaves_) {}

  /// The lowest offset that is free for the whole of `lifetime`.
  std::size_t first_gap(const Lifetime& lifetime) const {
    std::vector<const RangeSet*> taken;
    visit(lifetime, [&](std::size_t node, bool is_covered) {
      taken.push_back(is_covered ? &nodes_[node].at_some_time : &nodes_[node].throughout);
    });
    std::size_t offset = 0;
    for (bool moved = true; moved;) {
      moved = false;
      for (const RangeSet* ranges : taken) {
        while (const std::optional<std::size_t> end = ranges->overlap_end(offset, offset + lifetime.bytes)) {
          offset = *end;
          moved = true;
        }
      }
    }
    return offset;
  }

  void take(const Lifetime& lifetime, std::size_t offset) {
    visit(lifetime, [&](std::size_t node, bool is_covered) {
      nodes_[node].at_some_time.insert(offset, offset + lifetime.bytes);
      if (is_covered) nodes_[node].throughout.insert(offset, offset + lifetime.bytes);
    });
  }

 private:
  /// Neither set repeats what an ancestor holds throughout.
  struct Span {
    RangeSet throughout, at_some_time;
  };

  /// Calls `use(node, is_covered)` for the fewest nodes that make up the lifetime, and for their ancestors.
  template <class Use>
  void visit(const Lifetime& lifetime, const Use& use, std::size_t node = 1) const {
    const std::size_t width = leaves_ / std::bit_floor(node);
    const auto first = static_cast<int>(node * width - leaves_);
    const int last = first + static_cast<int>(width) - 1;
    if (last < lifetime.first || lifetime.last < first) return;
    const bool is_covered = lifetime.first <= first && last <= lifetime.last;
    use(node, is_covered);
    if (is_covered) return;
    visit(lifetime, use, 2 * node);
    visit(lifetime, use, 2 * node + 1);
  }

  std::size_t leaves_;
  std::vector<Span> nodes_;
};

}  // namespace

void plan_memory(plan::Plan& plan, const plan::Target& target) {
  std::vector<Lifetime> lifetimes = lifetimes_of(plan);
  // Largest first: the small ones then fill the gaps.
  std::ranges::stable_sort(lifetimes, std::greater{}, &Lifetime::bytes);
  std::vector<Occupancy> blocks;
  for (const Lifetime& lifetime : lifetimes) {
    if (lifetime.bytes > target.max_block_bytes) {
      fail(ErrorKind::unsupported, "graph '{}' needs a tensor of {} bytes, and this device's limit is {}", plan.name,
           lifetime.bytes, target.max_block_bytes);
    }
    for (std::size_t block = 0;; ++block) {
      if (block == blocks.size()) {
        blocks.emplace_back(plan.kernels.size());
        plan.block_bytes.push_back(0);
      }
      const std::size_t offset = blocks[block].first_gap(lifetime);
      if (offset + lifetime.bytes > target.max_block_bytes) continue;
      blocks[block].take(lifetime, offset);
      lifetime.storage->block = static_cast<int>(block);
      lifetime.storage->offset = offset;
      plan.block_bytes[block] = std::max(plan.block_bytes[block], offset + lifetime.bytes);
      break;
    }
  }
}

}  // namespace pumice::passes
