#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace pumice::image {

/// The unsigned integer of up to four bytes at `offset`; 0 when it does not lie within `data`.
inline std::uint32_t integer_at(std::string_view data, std::size_t offset, std::size_t bytes,
                                std::endian order = std::endian::little) {
  if (offset > data.size() || bytes > data.size() - offset) return 0;
  std::uint32_t value = 0;
  for (std::size_t i = 0; i < bytes; ++i) {
    value = value << 8 | static_cast<unsigned char>(data[offset + (order == std::endian::big ? i : bytes - 1 - i)]);
  }
  return value;
}

/// Value `index` of a row of 1-, 2-, 4- or 8-bit values, packed from each byte's high end.
inline int packed_value(const void* row, std::size_t index, int bits) {
  const std::size_t bit = index * bits;
  return static_cast<const std::uint8_t*>(row)[bit / 8] >> (8 - bits - bit % 8) & ((1 << bits) - 1);
}

inline std::string_view as_text(const void* data, std::size_t bytes) { return {static_cast<const char*>(data), bytes}; }

}  // namespace pumice::image
