#include "backends/cpu/buffer.h"

#include <algorithm>

#include "core/check.h"
#include "core/memory.h"
#include "core/platform/system.h"

namespace pumice::cpu {

void HostBuffer::write(std::size_t offset, const void* source, std::size_t bytes) {
  std::copy_n(static_cast<const std::byte*>(source), bytes, memory_.get() + offset);
}

void HostBuffer::read(std::size_t offset, void* destination, std::size_t bytes) const {
  std::copy_n(memory_.get() + offset, bytes, static_cast<std::byte*>(destination));
}

void HostBuffer::copy(std::size_t offset, const Buffer& source, std::size_t source_offset, std::size_t bytes) {
  source.read(source_offset, memory_.get() + offset, bytes);
}

std::byte* HostBuffer::data_of(const Buffer& buffer) {
  const auto* host = dynamic_cast<const HostBuffer*>(&buffer);
  PUMICE_CHECK(host != nullptr, "the CPU backend was given a buffer of another backend");
  return host->memory_.get();
}

std::shared_ptr<Buffer> HostAllocator::allocate(std::size_t bytes) const {
  const std::shared_ptr<std::byte> block = allocate_host(bytes);
  // Matrix work strides across more small pages than the processor can keep translations for.
  platform::ask_for_huge_pages(block.get(), bytes);
  const std::size_t now = usage_->now += bytes;
  for (std::size_t peak = usage_->peak; peak < now && !usage_->peak.compare_exchange_weak(peak, now);) {
  }
  const auto release = [block, bytes, usage = usage_](std::byte* /*memory*/) { usage->now -= bytes; };
  return std::make_shared<HostBuffer>(std::shared_ptr<std::byte>(block.get(), release), bytes);
}

}  // namespace pumice::cpu
