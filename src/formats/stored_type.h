#pragma once

#include <bit>
#include <cstddef>
#include <span>
#include <string_view>

#include <pumice/tensor.h>

namespace pumice::formats {

static_assert(std::endian::native == std::endian::little, "tensor files are read in place");

/// An element type that tensor files hold, and the dtype it is read as.
struct StoredType {
  std::string_view name;  ///< As `to_string` writes a dtype: "i16".
  std::string_view safetensors_name;
  std::string_view numpy_name;
  std::size_t bytes;
  DType dtype;
  /// Null when the stored bytes are already `dtype`. Neither end need be aligned.
  void (*convert)(const char* source, void* destination, std::int64_t count) = nullptr;
  /// The other way, where `dtype` has another size.
  void (*revert)(const char* source, void* destination, std::int64_t count) = nullptr;
};

/// For each dtype, its own stored type comes before any that is converted to it.
std::span<const StoredType> stored_types();
PUMICE_API const StoredType& stored_type_of(DType dtype);
/// Throws if there is none.
PUMICE_API const StoredType& stored_type_named(std::string_view name);

struct IntegerRange {
  std::int64_t lowest, highest;
};
/// What an integer type or bool is read as. For u64, that is any i64.
PUMICE_API IntegerRange range_of(const StoredType& type);

/// The first entry of `tensor` that would change on its way into `type`, as text. Empty if there is none.
/// One float type may round another.
PUMICE_API std::string first_inexact_entry(const Tensor& tensor, const StoredType& type);

/// A tensor that owns a converted copy of little-endian `data`.
PUMICE_API Tensor copy_stored(const StoredType& type, const Shape& shape, const char* data);

/// The bytes that such an array takes in a file; the largest value of the type when that overflows.
PUMICE_API std::uint64_t stored_bytes(const StoredType& type, const Shape& shape);

inline std::string_view bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), tensor.bytes()};
}

}  // namespace pumice::formats
