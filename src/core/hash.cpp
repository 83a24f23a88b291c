#include "core/hash.h"

#include <fmt/core.h>

// Inlined, so that programs which link Pumice need no other library.
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace pumice {

std::string fingerprint(const void* data, std::size_t bytes) {
  const XXH128_hash_t hash = XXH3_128bits(data, bytes);
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace pumice
