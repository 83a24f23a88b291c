#pragma once

// Random numbers that tools/ops/seeded.py repeats exactly, so that no fixture has to hold inputs or weights.

#include <cstdint>

#include <pumice/tensor.h>

namespace pumice::seeded {

/// 32 well-mixed bits for each pair.
inline std::uint32_t bits(std::uint32_t seed, std::int64_t index) {
  std::uint32_t x = static_cast<std::uint32_t>(index) * 0x9E3779B1U + seed * 0x85EBCA6BU;
  x = (x ^ (x >> 16)) * 0x7FEB352DU;
  x = (x ^ (x >> 15)) * 0x846CA68BU;
  return x ^ (x >> 16);
}

/// A multiple of 1/1024 in [-1, 1), which f16 holds exactly.
inline float value(std::uint32_t seed, std::int64_t index) {
  return static_cast<float>(bits(seed, index) >> 21) / 1024 - 1;
}

/// An f32 tensor of offset + scale * value(seed, index).
inline Tensor tensor(const Shape& shape, std::uint32_t seed, float scale = 1, float offset = 0) {
  Tensor result(DType::f32, shape);
  std::int64_t index = 0;
  for (float& element : result.mutable_values<float>()) element = offset + scale * value(seed, index++);
  return result;
}

}  // namespace pumice::seeded
