#pragma once

#include <pumice/tensor.h>

namespace pumice {

/// Where the elements of an array lie in a buffer, counted in elements. Strides may be zero or negative.
struct Strided {
  std::int64_t offset = 0;
  Shape strides;
};

/// The strides of a dense row-major array.
Shape row_major_strides(const Shape& shape);

/// Copies an array of `shape` between two layouts, at the speed of memcpy where rows are adjacent in both.
void strided_copy(const Shape& shape, std::size_t element_bytes, const void* source, const Strided& from,
                  void* destination, const Strided& to);

/// A dense copy of the elements of `source` that `from` selects.
Tensor gather_strided(const Tensor& source, const Shape& shape, const Strided& from);

}  // namespace pumice
