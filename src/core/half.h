#pragma once

#include <bit>
#include <cstdint>

// The 16-bit floats, as bit patterns. Narrowing rounds to nearest, ties to even.

namespace pumice {

inline float f16_to_float(std::uint16_t half) {
  const std::uint32_t sign = (half & 0x8000U) << 16;
  const std::uint32_t shifted = (half & 0x7FFFU) << 13;
  constexpr std::uint32_t infinity = 0x7C00U << 13;
  constexpr std::uint32_t smallest_normal = 0x0400U << 13;
  constexpr std::uint32_t rebias = (127U - 15U) << 23;
  const float subnormal = static_cast<float>(half & 0x03FF) * 0x1p-24F;
  const std::uint32_t normal = shifted + (shifted >= infinity ? 2 * rebias : rebias);
  return std::bit_cast<float>(sign | (shifted < smallest_normal ? std::bit_cast<std::uint32_t>(subnormal) : normal));
}

inline std::uint16_t float_to_f16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7FFFFFFFU;
  std::uint32_t half = 0;
  if (magnitude >= std::bit_cast<std::uint32_t>(65520.0F)) {
    half = magnitude > 0x7F800000U ? 0x7E00U : 0x7C00U;
  } else if (magnitude < std::bit_cast<std::uint32_t>(0x1p-14F)) {
    // Floats next to 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding.
    half = std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
  } else {
    half = (magnitude - ((127U - 15U) << 23) + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
  }
  return static_cast<std::uint16_t>(half | ((bits >> 16) & 0x8000U));
}

inline float bf16_to_float(std::uint16_t half) { return std::bit_cast<float>(std::uint32_t{half} << 16); }

inline std::uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const bool is_nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
  return static_cast<std::uint16_t>(is_nan ? (bits >> 16) | 0x40U : (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16);
}

}  // namespace pumice
