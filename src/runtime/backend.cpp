#include <pumice/backend.h>

#include <chrono>

namespace pumice {

void Buffer::copy(std::size_t offset, const Buffer& source, std::size_t source_offset, std::size_t bytes) {
  std::vector<std::byte> staging(bytes);
  source.read(source_offset, staging.data(), bytes);
  write(offset, staging.data(), bytes);
}

std::vector<KernelTime> Runner::profile() {
  wait();
  const auto start = std::chrono::steady_clock::now();
  submit(1);
  wait();
  const std::chrono::duration<double, std::micro> elapsed = std::chrono::steady_clock::now() - start;
  return {{.kernel = "whole graph", .duration_us = elapsed.count()}};
}

}  // namespace pumice
