#include "core/strided_copy.h"

#include <algorithm>
#include <cstring>

namespace pumice {
namespace {

struct CopyAxis {
  std::int64_t size, from, to;
};

std::vector<CopyAxis> merged_copy_axes(const Shape& shape, const Strided& from, const Strided& to) {
  std::vector<CopyAxis> axes(2, {1, 0, 0});
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const CopyAxis axis{shape[i], from.strides[i], to.strides[i]};
    CopyAxis& outer = axes.back();
    if (axis.size == 1) continue;
    if (outer.size == 1 || (outer.from == axis.size * axis.from && outer.to == axis.size * axis.to)) {
      outer = {outer.size * axis.size, axis.from, axis.to};
    } else {
      axes.push_back(axis);
    }
  }
  return axes;
}

template <class T>
void copy_plane(const CopyAxis& rows, const CopyAxis& columns, const T* source, T* destination) {
  if (columns.from == 1 && columns.to == 1) {
    for (std::int64_t r = 0; r < rows.size; ++r) {
      std::memcpy(destination + r * rows.to, source + r * rows.from, columns.size * sizeof(T));
    }
    return;
  }
  constexpr std::int64_t band = 64;  // A transposition then reuses each cache line before it is evicted.
  for (std::int64_t first = 0; first < columns.size; first += band) {
    const std::int64_t last = std::min(columns.size, first + band);
    for (std::int64_t r = 0; r < rows.size; ++r) {
      for (std::int64_t c = first; c < last; ++c) {
        std::memcpy(destination + r * rows.to + c * columns.to, source + r * rows.from + c * columns.from, sizeof(T));
      }
    }
  }
}

template <class T>
void copy_axes(std::span<const CopyAxis> axes, const T* source, T* destination) {
  if (axes.size() == 2) return copy_plane(axes[0], axes[1], source, destination);
  for (std::int64_t i = 0; i < axes[0].size; ++i) {
    copy_axes(axes.subspan(1), source + i * axes[0].from, destination + i * axes[0].to);
  }
}

}  // namespace

Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

void strided_copy(const Shape& shape, std::size_t element_bytes, const void* source, const Strided& from,
                  void* destination, const Strided& to) {
  if (element_count(shape) == 0) return;
  const std::vector<CopyAxis> axes = merged_copy_axes(shape, from, to);
  const auto copy_as = [&]<class T>(T) {
    copy_axes<T>(axes, static_cast<const T*>(source) + from.offset, static_cast<T*>(destination) + to.offset);
  };
  switch (element_bytes) {
    case 1: return copy_as(std::uint8_t{});
    case 2: return copy_as(std::uint16_t{});
    case 4: return copy_as(std::uint32_t{});
    default: return copy_as(std::uint64_t{});
  }
}

Tensor gather_strided(const Tensor& source, const Shape& shape, const Strided& from) {
  Tensor result(source.dtype(), shape);
  strided_copy(shape, size_of(source.dtype()), source.data(), from, result.mutable_data(),
               {0, row_major_strides(shape)});
  return result;
}

}  // namespace pumice
