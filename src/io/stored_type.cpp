#include "io/stored_type.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

namespace pumice::io {
namespace {

template <class From, class To>
void convert_stored(const char* source, void* destination, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, source + i * sizeof(From), sizeof(From));
    static_cast<To*>(destination)[i] = static_cast<To>(value);
  }
}

constexpr std::array<StoredType, 13> stored_type_table = {{
    {"F32", "f4", 4, DType::f32, nullptr},
    {"F16", "f2", 2, DType::f16, nullptr},
    {"BF16", "", 2, DType::bf16, nullptr},
    {"I32", "i4", 4, DType::i32, nullptr},
    {"I64", "i8", 8, DType::i64, nullptr},
    {"I8", "i1", 1, DType::i8, nullptr},
    {"U8", "u1", 1, DType::u8, nullptr},
    {"BOOL", "b1", 1, DType::boolean, convert_stored<std::uint8_t, bool>},
    {"F64", "f8", 8, DType::f32, convert_stored<double, float>},
    {"I16", "i2", 2, DType::i32, convert_stored<std::int16_t, std::int32_t>},
    {"U16", "u2", 2, DType::i32, convert_stored<std::uint16_t, std::int32_t>},
    {"U32", "u4", 4, DType::i64, convert_stored<std::uint32_t, std::int64_t>},
    {"U64", "u8", 8, DType::i64, nullptr},
}};

}  // namespace

std::span<const StoredType> stored_types() { return stored_type_table; }

const StoredType& stored_type_of(DType dtype) {
  return *std::find_if(stored_type_table.begin(), stored_type_table.end(),
                       [dtype](const StoredType& type) { return type.dtype == dtype; });
}

Tensor copy_stored(const StoredType& type, const Shape& shape, const char* data) {
  Tensor tensor(type.dtype, shape);
  if (type.convert != nullptr) {
    type.convert(data, tensor.mutable_data(), tensor.elements());
  } else if (tensor.bytes() > 0) {
    std::memcpy(tensor.mutable_data(), data, tensor.bytes());
  }
  return tensor;
}

std::uint64_t stored_bytes(const StoredType& type, const Shape& shape) {
  // The sizes of an empty array are bounded too, since its strides multiply them.
  constexpr std::uint64_t most = std::uint64_t{1} << 56;
  std::uint64_t bytes = type.bytes;
  for (const std::int64_t size : shape) {
    if (size < 0 || static_cast<std::uint64_t>(size) > most / bytes) return std::numeric_limits<std::uint64_t>::max();
    bytes *= std::max<std::int64_t>(size, 1);
  }
  return std::count(shape.begin(), shape.end(), 0) > 0 ? 0 : bytes;
}

}  // namespace pumice::io
