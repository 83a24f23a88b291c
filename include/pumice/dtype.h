#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include <pumice/export.h>

namespace pumice {

/// `boolean` takes one byte, 0 or 1.
enum class DType : std::uint8_t { f32, f16, bf16, i32, i64, i8, u8, boolean };

PUMICE_API std::size_t size_of(DType dtype);
constexpr bool is_float(DType dtype) { return dtype == DType::f32 || dtype == DType::f16 || dtype == DType::bf16; }

/// Sizes, outermost first. Empty for a scalar.
using Shape = std::vector<std::int64_t>;

/// Throws if a size is negative or the product passes 2^56.
PUMICE_API std::int64_t element_count(const Shape& shape);

struct TensorType {
  DType dtype = DType::f32;
  Shape shape;

  std::int64_t elements() const { return element_count(shape); }
  std::size_t bytes() const { return static_cast<std::size_t>(elements()) * size_of(dtype); }
  bool operator==(const TensorType&) const = default;
};

PUMICE_API std::string to_string(DType dtype);             ///< "f32"
PUMICE_API std::string to_string(const Shape& shape);      ///< "[2, 3]"
PUMICE_API std::string to_string(const TensorType& type);  ///< "f32[2, 3]"

namespace detail {
template <class T>
struct DTypeOf;
template <DType D>
struct DTypeConstant {
  static constexpr DType value = D;
};
// clang-format off
template <> struct DTypeOf<float> : DTypeConstant<DType::f32> {};
template <> struct DTypeOf<std::int32_t> : DTypeConstant<DType::i32> {};
template <> struct DTypeOf<std::int64_t> : DTypeConstant<DType::i64> {};
template <> struct DTypeOf<std::int8_t> : DTypeConstant<DType::i8> {};
template <> struct DTypeOf<std::uint8_t> : DTypeConstant<DType::u8> {};
template <> struct DTypeOf<bool> : DTypeConstant<DType::boolean> {};
// clang-format on
}  // namespace detail

/// The dtype of a C++ type. The 16-bit floats have none: convert with `Tensor::to`.
template <class T>
inline constexpr DType dtype_of = detail::DTypeOf<T>::value;

}  // namespace pumice
