#include "backends/vulkan/heap.h"

#include <algorithm>

#include "core/arithmetic.h"
#include "core/check.h"

namespace pumice::vulkan {
namespace {

constexpr std::size_t pool_bytes = std::size_t{32} << 20;

std::size_t footprint_of(std::size_t bytes) { return round_up(std::max<std::size_t>(bytes, 1), 256); }

}  // namespace

const DeviceBuffer& DeviceBuffer::from(const Buffer& buffer, const Queue& queue) {
  const auto* ours = dynamic_cast<const DeviceBuffer*>(&buffer);
  PUMICE_CHECK(ours != nullptr && &ours->queue_ == &queue, "Vulkan: a buffer belongs to another device");
  return *ours;
}

void DeviceBuffer::write(std::size_t offset, const void* source, std::size_t bytes) {
  queue_.write(at(offset), source, bytes);
}

void DeviceBuffer::read(std::size_t offset, void* destination, std::size_t bytes) const {
  queue_.read(at(offset), destination, bytes);
  queue_.overflow_watch().check();
}

void DeviceBuffer::copy(std::size_t offset, const Buffer& source, std::size_t source_offset, std::size_t bytes) {
  const Range to = at(offset), start = from(source, queue_).at(source_offset);
  PUMICE_CHECK(to.address + bytes <= start.address || start.address + bytes <= to.address,
               "Vulkan: the ranges of a copy overlap");
  queue_.copy(to, start, bytes);
}

class Heap::Piece final : public DeviceBuffer {
 public:
  Piece(Heap& heap, std::list<Pool>::iterator pool, Gaps::node_type place, std::size_t bytes)
      : DeviceBuffer(heap.queue_, pool->block.at(place.key()), bytes),
        heap_(heap),
        pool_(pool),
        place_(std::move(place)) {}
  ~Piece() override { heap_.release(pool_, std::move(place_)); }

 private:
  Heap& heap_;
  std::list<Pool>::iterator pool_;
  Gaps::node_type place_;  ///< The gap that it will leave, made early because a destructor cannot fail.
};

std::shared_ptr<DeviceBuffer> Heap::allocate(std::size_t bytes) {
  const Adapter& adapter = context_.adapter;
  if (bytes > adapter.hardware.max_bytes) {
    fail(ErrorKind::out_of_memory, "Vulkan: cannot allocate {} bytes; one tensor on {} holds at most {}", bytes,
         adapter.info.description, adapter.hardware.max_bytes);
  }
  const std::size_t footprint = footprint_of(bytes);
  const auto first_fit = [&](Pool& pool) {
    return std::ranges::find_if(pool.gaps, [&](const auto& gap) { return gap.second >= footprint; });
  };
  const std::scoped_lock lock(mutex_);
  auto pool =
      std::ranges::find_if(pools_, [&](Pool& candidate) { return first_fit(candidate) != candidate.gaps.end(); });
  if (pool == pools_.end()) pool = add_pool(footprint);
  const auto gap = first_fit(*pool);
  // All that can throw comes before the gaps change.
  Gaps place{{gap->first, footprint}};
  auto piece = std::make_shared<Piece>(*this, pool, place.extract(place.begin()), bytes);
  Gaps::node_type rest = pool->gaps.extract(gap);
  rest.key() += footprint;
  rest.mapped() -= footprint;
  if (rest.mapped() > 0) pool->gaps.insert(std::move(rest));
  return piece;
}

std::list<Heap::Pool>::iterator Heap::add_pool(std::size_t footprint) {
  try {
    pools_.emplace_back(context_, footprint > pool_bytes / 2 ? footprint : pool_bytes);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::out_of_memory) throw;
    // Gives back the spare pool, and asks for no more than is needed.
    if (const auto spare = std::ranges::find_if(pools_, &Pool::is_unused); spare != pools_.end()) {
      queue_.drain();
      held_ -= spare->block.bytes();
      pools_.erase(spare);
    }
    pools_.emplace_back(context_, footprint);
  }
  held_ += pools_.back().block.bytes();
  peak_ = std::max(peak_, held_);
  return std::prev(pools_.end());
}

std::size_t Heap::peak_bytes() const {
  const std::scoped_lock lock(mutex_);
  return peak_;
}

// The queue runs in order, so a range may be handed out again while work that uses it is still pending.
void Heap::release(std::list<Pool>::iterator pool, Gaps::node_type gap) noexcept {
  std::unique_lock lock(mutex_);
  Gaps& gaps = pool->gaps;
  if (const auto after = gaps.extract(gap.key() + gap.mapped())) gap.mapped() += after.mapped();
  const auto next = gaps.upper_bound(gap.key());
  if (next != gaps.begin() && std::prev(next)->first + std::prev(next)->second == gap.key()) {
    std::prev(next)->second += gap.mapped();
  } else {
    gaps.insert(std::move(gap));
  }
  if (!pool->is_unused()) return;
  // One spare pool is kept, so that short-lived tensors do not go to the driver each time.
  if (pool->block.bytes() == pool_bytes && std::ranges::count_if(pools_, &Pool::is_unused) == 1) return;
  held_ -= pool->block.bytes();
  std::list<Pool> leaving;
  leaving.splice(leaving.end(), pools_, pool);
  lock.unlock();
  queue_.drain();
}

}  // namespace pumice::vulkan
