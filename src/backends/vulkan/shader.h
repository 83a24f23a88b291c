#pragma once

// The types from which the build makes each shader's structs.

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace pumice::vulkan {

struct Module {
  const char* name;
  const unsigned* code;
  std::size_t bytes;
};

/// Throws if `value` does not fit. Every size and stride reaches a shader through here.
std::uint32_t to_word(std::int64_t value);

/// A shader's int, uint or bool.
struct Word {
  Word() = default;
  template <class T>
  requires std::is_integral_v<T> || std::is_enum_v<T> Word(T value) : bits(to_word(static_cast<std::int64_t>(value))) {}

  std::uint32_t bits = 0;
};

/// A place in one of a program's regions of memory. It becomes a device address when commands are recorded.
struct Pointer {
  std::uint32_t region_plus_one = 0;  ///< 0 for a null pointer.
  std::uint32_t offset = 0;
};

}  // namespace pumice::vulkan
