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

void DeviceBuffer::write(std::size_t offset, const void* source, std::size_t bytes) { queue_.write(at(offset), source, bytes); }

void DeviceBuffer::read(std::size_t offset, void* destination, std::size_t bytes) const {
  queue_.read(at(offset), destination, bytes);
}

void DeviceBuffer::copy(std::size_t offset, const Buffer& source, std::size_t source_offset, std::size_t bytes) {
  queue_.copy(at(offset), from(source, queue_).at(source_offset), bytes);
}

class Heap::Piece final : public DeviceBuffer {
 public:
  Piece(Heap& heap, std::list<Pool>::iterator pool, std::size_t offset, std::size_t bytes)
      : DeviceBuffer(heap.queue_, pool->block.at(offset), bytes), heap_(heap), pool_(pool) {}
  ~Piece() override { heap_.release(pool_, at(0).offset, footprint_of(DeviceBuffer::size())); }

 private:
  Heap& heap_;
  std::list<Pool>::iterator pool_;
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
  auto pool = std::ranges::find_if(pools_, [&](Pool& candidate) { return first_fit(candidate) != candidate.gaps.end(); });
  if (pool == pools_.end()) {
    pool = pools_.emplace(pool, context_, footprint > pool_bytes / 2 ? footprint : pool_bytes);
    held_ += pool->block.bytes();
    peak_ = std::max(peak_, held_);
  }
  const auto [offset, room] = *first_fit(*pool);
  pool->gaps.erase(offset);
  if (room > footprint) pool->gaps[offset + footprint] = room - footprint;
  return std::make_shared<Piece>(*this, pool, offset, bytes);
}

std::size_t Heap::peak_bytes() const {
  const std::scoped_lock lock(mutex_);
  return peak_;
}

// The queue runs in order, so a range may be handed out again while work that uses it is still pending.
void Heap::release(std::list<Pool>::iterator pool, std::size_t offset, std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  std::map<std::size_t, std::size_t>& gaps = pool->gaps;
  if (const auto after = gaps.extract(offset + bytes)) bytes += after.mapped();
  const auto next = gaps.upper_bound(offset);
  if (next != gaps.begin() && std::prev(next)->first + std::prev(next)->second == offset) {
    bytes = std::prev(next)->second += bytes;
  } else {
    gaps[offset] = bytes;
  }
  const bool is_last_small_pool = pools_.size() == 1 && bytes == pool_bytes;
  if (bytes < pool->block.bytes() || is_last_small_pool) return;
  queue_.drain();
  held_ -= bytes;
  pools_.erase(pool);
}

}  // namespace pumice::vulkan
