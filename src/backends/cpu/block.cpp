#include "backends/cpu/block.h"

#include <cstring>

#include "core/half.h"

namespace pumice::cpu {
namespace {

/// Calls `move(strided offset, dense offset)` for each element, along the longer side.
template <class Move>
void for_each_element(const Block block, Index rows, Index columns, Index pitch, Move move) {
  if (columns >= std::min<Index>(rows, 8)) {
    for (Index r = 0; r < rows; ++r) {
      for (Index c = 0; c < columns; ++c) move(r * block.row + c * block.column, r * pitch + c);
    }
  } else {
    for (Index c = 0; c < columns; ++c) {
      for (Index r = 0; r < rows; ++r) move(r * block.row + c * block.column, r * pitch + c);
    }
  }
}

template <class Body>
void with_integers(const Pointer& pointer, Body body) {
  switch (pointer.dtype) {
    case DType::i64: return body(pointer.as<std::int64_t>());
    case DType::i32: return body(pointer.as<std::int32_t>());
    case DType::i8: return body(pointer.as<std::int8_t>());
    default: return body(pointer.as<std::uint8_t>());
  }
}

/// Below this many elements, a call for each row costs more than it saves.
constexpr Index shortest_vector_row = 8;

bool is_one_run(const Block& block, Index rows, Index columns, Index pitch) {
  return rows > 1 && pitch == columns && block.row == columns * block.column;
}

}  // namespace

void load_block(const Simd& simd, const Block& from, Index rows, Index columns, float* to, Index pitch) {
  if (is_one_run(from, rows, columns, pitch)) return load_block(simd, from, 1, rows * columns, to, rows * columns);
  if (columns == 1 && rows > 1 && pitch == 1) return load_block(simd, from.transposed(), 1, rows, to, rows);
  const DType dtype = from.start.dtype;
  const auto* floats = from.start.as<const float>();
  const auto* halves = from.start.as<const std::uint16_t>();
  // A stride of 2 is the usual one of a convolution. Over long adjacent rows, memcpy repays its call.
  const bool suits_copy =
      from.column == 2 ? columns > max_lanes : from.column == 1 && columns >= max_lanes && columns <= 256;
  if (dtype == DType::f32 && suits_copy) {
    simd.copy(floats, from.row, from.column, rows, columns, to, pitch);
  } else if (from.column == 1 && columns >= shortest_vector_row) {
    for (Index r = 0; r < rows; ++r) {
      if (dtype == DType::f32) {
        std::memcpy(to + r * pitch, floats + r * from.row, columns * sizeof(float));
      } else {
        simd.widen(halves + r * from.row, dtype, to + r * pitch, columns);
      }
    }
  } else if (from.column == 0 && columns >= shortest_vector_row) {
    load_block(simd, from, rows, 1, to, pitch);
    for (Index r = 0; r < rows; ++r) std::fill_n(to + r * pitch, columns, float{to[r * pitch]});
  } else if (dtype == DType::f32 && from.row == 1 && rows > 1) {
    simd.transpose(floats, from.column, columns, rows, to, pitch);
  } else if (dtype == DType::f32) {
    for_each_element(from, rows, columns, pitch, [=](Index i, Index j) { to[j] = floats[i]; });
  } else if (dtype == DType::f16) {
    for_each_element(from, rows, columns, pitch, [=](Index i, Index j) { to[j] = f16_to_float(halves[i]); });
  } else {
    for_each_element(from, rows, columns, pitch, [=](Index i, Index j) { to[j] = bf16_to_float(halves[i]); });
  }
}

void store_block(const Simd& simd, const float* from, Index pitch, Index rows, Index columns, const Block& to) {
  if (is_one_run(to, rows, columns, pitch)) return store_block(simd, from, rows * columns, 1, rows * columns, to);
  const DType dtype = to.start.dtype;
  auto* floats = to.start.as<float>();
  auto* halves = to.start.as<std::uint16_t>();
  if (to.column == 1 && columns >= shortest_vector_row) {
    for (Index r = 0; r < rows; ++r) simd.narrow(from + r * pitch, to.at(r, 0).start.data, dtype, columns);
  } else if (dtype == DType::f32 && to.row == 1 && rows > 1) {
    simd.transpose(from, pitch, rows, columns, floats, to.column);
  } else if (dtype == DType::f32) {
    for_each_element(to, rows, columns, pitch, [=](Index i, Index j) { floats[i] = from[j]; });
  } else if (dtype == DType::f16) {
    for_each_element(to, rows, columns, pitch, [=](Index i, Index j) { halves[i] = float_to_f16(from[j]); });
  } else {
    for_each_element(to, rows, columns, pitch, [=](Index i, Index j) { halves[i] = float_to_bf16(from[j]); });
  }
}

void load_block(const Block& from, Index rows, Index columns, std::int64_t* to, Index pitch) {
  with_integers(from.start, [&](const auto* data) {
    for_each_element(from, rows, columns, pitch, [=](Index i, Index j) { to[j] = std::int64_t{data[i]}; });
  });
}

void store_block(const std::int64_t* from, Index pitch, Index rows, Index columns, const Block& to) {
  with_integers(to.start, [&]<class T>(T* data) {
    for_each_element(to, rows, columns, pitch, [=](Index i, Index j) { data[i] = static_cast<T>(from[j]); });
  });
}

}  // namespace pumice::cpu
