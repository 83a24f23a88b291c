#include "core/hash.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>

namespace pumice {
namespace {

/// A bijection in which every input bit reaches every output bit.
std::uint64_t scramble(std::uint64_t x) {
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  x = (x ^ (x >> 32)) * golden_ratio;
  x = (x ^ (x >> 29)) * golden_ratio;
  return x ^ (x >> 32);
}

}  // namespace

std::string fingerprint(const void* data, std::size_t bytes) {
  std::uint64_t first = scramble(bytes + 1);
  std::uint64_t second = ~first;
  for (std::size_t at = 0; at < bytes; at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, static_cast<const char*>(data) + at, std::min<std::size_t>(8, bytes - at));
    first = scramble(first ^ word);
    second = std::rotl(second, 23) * 5 + first;
  }
  return fmt::format("{:016x}{:016x}", first, scramble(second));
}

}  // namespace pumice
