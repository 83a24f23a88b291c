#pragma once

#include <bit>
#include <cstddef>
#include <span>
#include <string_view>

#include <pumice/tensor.h>

namespace pumice::io {

static_assert(std::endian::native == std::endian::little, "tensor files are read in place");

/// An element type that tensor files hold, and the dtype it is read as.
struct StoredType {
  std::string_view safetensors_name;
  std::string_view numpy_name;
  std::size_t bytes;
  DType dtype;
  /// Null when the stored bytes are already `dtype`. The source need not be aligned.
  void (*convert)(const char* source, void* destination, std::int64_t count);
};

/// For each dtype, its own stored type comes before any that is converted to it.
std::span<const StoredType> stored_types();
const StoredType& stored_type_of(DType dtype);

/// A tensor that owns a converted copy of little-endian `data`.
Tensor copy_stored(const StoredType& type, const Shape& shape, const char* data);

/// The bytes that such an array takes in a file; the largest value of the type when that overflows.
std::uint64_t stored_bytes(const StoredType& type, const Shape& shape);

inline std::string_view bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), tensor.bytes()};
}

}  // namespace pumice::io
