#pragma once

// Moves small matrices of any dtype and strides to and from the dense form that the inner loops take.

#include <algorithm>
#include <cstddef>

#include "backends/cpu/simd/simd.h"
#include "plan/view.h"

namespace pumice::cpu {

/// The address of an element.
struct Pointer {
  std::byte* data = nullptr;
  DType dtype = DType::f32;
  Index element_bytes = 0;

  explicit operator bool() const { return data != nullptr; }
  /// Null stays null, so an operand that is left out needs no special case.
  Pointer operator+(Index elements) const { return {data + elements * element_bytes, dtype, element_bytes}; }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

/// Element [r, c] is at start + r * row + c * column.
struct Block {
  Pointer start;
  Index row = 0, column = 1;

  Block at(Index r, Index c) const { return {start + (r * row + c * column), row, column}; }
  Block transposed() const { return {start, column, row}; }
  /// Whether inner loops can use it where it lies.
  bool is_direct(Index columns) const { return start.dtype == DType::f32 && (column == 1 || columns == 1); }
};

/// The rows of the dense side are `pitch` elements apart.
void load_block(const Simd& simd, const Block& from, Index rows, Index columns, float* to, Index pitch);
void store_block(const Simd& simd, const float* from, Index pitch, Index rows, Index columns, const Block& to);
/// For integers and bools.
void load_block(const Block& from, Index rows, Index columns, std::int64_t* to, Index pitch);
void store_block(const std::int64_t* from, Index pitch, Index rows, Index columns, const Block& to);

/// `count` adjacent floats: where they lie if they are f32, and otherwise converted into `stage`.
inline const float* floats_at(const Simd& simd, const Pointer& from, Index count, float* stage) {
  if (from.dtype == DType::f32) return from.as<float>();
  simd.widen(from.data, from.dtype, stage, count);
  return stage;
}

/// Calls `fill(float*)` to produce `count` adjacent floats at `to`, by way of `stage` unless they are f32.
template <class Fill>
void produce_floats(const Simd& simd, const Pointer& to, Index count, float* stage, Fill fill) {
  fill(to.dtype == DType::f32 ? to.as<float>() : stage);
  if (to.dtype != DType::f32) simd.narrow(stage, to.data, to.dtype, count);
}

/// Calls `body(done, offset, length)` for the stretches of `count` entries from `first` that are evenly spaced.
template <class Body>
void for_each_run(const plan::Axis& axis, Index first, Index count, Body body) {
  const Index inner = axis.back().size;
  for (Index done = 0, length = 0; done < count; done += length) {
    length = std::min(count - done, inner - (first + done) % inner);
    body(done, plan::offset_in(axis, first + done), length);
  }
}

}  // namespace pumice::cpu
