#pragma once

// An operator is one kernel of a plan, prepared for this processor. Operators are immutable, so sessions share them.

#include <memory>

#include "backends/cpu/block.h"
#include "core/arithmetic.h"
#include "core/thread_pool.h"
#include "plan/kernel.h"

namespace pumice::cpu {

/// An array in an operator's working memory.
template <class T>
struct Slot {
  Index offset = 0;
  T* in(std::byte* memory) const { return reinterpret_cast<T*>(memory + offset); }
};

/// Lays out working memory, each array on its own cache line.
class MemoryLayout {
 public:
  template <class T>
  Slot<T> reserve(Index count) {
    const Slot<T> slot{bytes_};
    bytes_ += round_up(count * static_cast<Index>(sizeof(T)), 64);
    return slot;
  }
  Index bytes() const { return bytes_; }

 private:
  Index bytes_ = 0;
};

/// Elements of light work that make a task: a few microseconds, against a tenth of one to claim it.
inline constexpr Index task_elements = 16384;

/// One session's memory, and the means to work on it.
struct Context {
  const Simd& simd;
  ThreadPool& pool;
  std::byte* const* storages = nullptr;
  std::byte* shared = nullptr;
  std::byte* scratch = nullptr;
  Index scratch_pitch = 0;  ///< From one thread's scratch to the next.

  /// Null for a view that is left out.
  Pointer at(const plan::View& view) const {
    if (!view) return {};
    return Pointer{storages[view.storage], view.dtype, static_cast<Index>(size_of(view.dtype))} + view.offset;
  }

  /// Calls `body(task, scratch)` for each task, in parallel.
  template <class Body>
  void each(Index tasks, const Body& body) const {
    pool.run(tasks, [&](Index task, int thread) { body(task, scratch + thread * scratch_pitch); });
  }

  /// Calls `body(item, scratch)` for each item, in parallel. An item is worth `elements` of light work.
  template <class Body>
  void each_item(Index items, Index elements, const Body& body) const {
    // Long tasks suit the prefetcher, while there are enough of them to even out the threads.
    const Index grain = std::max(ceil_div(task_elements, elements), items / (32 * Index{pool.threads()}));
    each(ceil_div(items, grain), [&](Index task, std::byte* memory) {
      for (Index item = task * grain; item < std::min(items, (task + 1) * grain); ++item) body(item, memory);
    });
  }
};

class Operator {
 public:
  virtual ~Operator() = default;
  virtual void run(const Context& context) const = 0;

  MemoryLayout scratch;  ///< For each thread.
  MemoryLayout shared;   ///< For all the threads of a run.
};

using OperatorPtr = std::unique_ptr<const Operator>;

/// The size of each of the fewest even parts of `total` that do not pass `most`, which is a multiple of `multiple`.
constexpr Index even_part(Index total, Index most, Index multiple = 1) {
  return round_up(ceil_div(total, ceil_div(total, most)), multiple);
}

}  // namespace pumice::cpu
