#pragma once

#include <pumice/backend.h>

#include <atomic>

namespace pumice::cpu {

class HostBuffer final : public Buffer {
 public:
  HostBuffer(std::shared_ptr<std::byte> memory, std::size_t bytes) : memory_(std::move(memory)), bytes_(bytes) {}

  std::size_t size() const override { return bytes_; }
  void write(std::size_t offset, const void* source, std::size_t bytes) override;
  void read(std::size_t offset, void* destination, std::size_t bytes) const override;
  void copy(std::size_t offset, const Buffer& source, std::size_t source_offset, std::size_t bytes) override;

  /// The memory of a buffer of this backend. Throws for any other.
  static std::byte* data_of(const Buffer& buffer);

 private:
  std::shared_ptr<std::byte> memory_;
  std::size_t bytes_;
};

/// Makes buffers, which may outlive it, and counts their bytes.
class HostAllocator {
 public:
  /// Filled with zeros.
  std::shared_ptr<Buffer> allocate(std::size_t bytes) const;
  std::size_t peak_bytes() const { return usage_->peak; }

 private:
  struct Usage {
    std::atomic<std::size_t> now = 0, peak = 0;
  };
  std::shared_ptr<Usage> usage_ = std::make_shared<Usage>();
};

}  // namespace pumice::cpu
