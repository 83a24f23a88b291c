#include "formats/stored_type.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/check.h"
#include "core/text.h"

namespace pumice::formats {
namespace {

template <class From, class To>
void convert_stored(const char* source, void* destination, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, source + i * sizeof(From), sizeof(From));
    const auto result = static_cast<To>(value);
    std::memcpy(static_cast<char*>(destination) + i * sizeof(To), &result, sizeof(To));
  }
}

constexpr std::array<StoredType, 13> stored_type_table = {{
    {"f32", "F32", "f4", 4, DType::f32},
    {"f16", "F16", "f2", 2, DType::f16},
    {"bf16", "BF16", "", 2, DType::bf16},
    {"i32", "I32", "i4", 4, DType::i32},
    {"i64", "I64", "i8", 8, DType::i64},
    {"i8", "I8", "i1", 1, DType::i8},
    {"u8", "U8", "u1", 1, DType::u8},
    {"bool", "BOOL", "b1", 1, DType::boolean, convert_stored<std::uint8_t, bool>},
    {"f64", "F64", "f8", 8, DType::f32, convert_stored<double, float>, convert_stored<float, double>},
    {"i16", "I16", "i2", 2, DType::i32, convert_stored<std::int16_t, int>, convert_stored<int, std::int16_t>},
    {"u16", "U16", "u2", 2, DType::i32, convert_stored<std::uint16_t, int>, convert_stored<int, std::uint16_t>},
    {"u32", "U32", "u4", 4, DType::i64, convert_stored<std::uint32_t, std::int64_t>,
     convert_stored<std::int64_t, std::uint32_t>},
    {"u64", "U64", "u8", 8, DType::i64},
}};

std::string first_inexact_float(const Tensor& floats, const StoredType& type) {
  // From 2^24 on, an f32 may be all that is left of another whole number in a file of doubles.
  constexpr float largest_certain = 0x1p24F - 1;
  const IntegerRange range = range_of(type);
  const float lowest = type.name == "u64" ? 0 : std::max(-largest_certain, static_cast<float>(range.lowest));
  const float highest = std::min(largest_certain, static_cast<float>(range.highest));
  for (const float x : floats.values<float>()) {
    if (x != std::trunc(x) || x < lowest || x > highest) return fmt::format("{}", x);
  }
  return "";
}

std::string first_integer_outside(const Tensor& integers, const IntegerRange& range) {
  for (const std::int64_t x : integers.values<std::int64_t>()) {
    if (x < range.lowest || x > range.highest) return std::to_string(x);
  }
  return "";
}

std::string first_rounded_integer(const Tensor& integers, DType dtype) {
  const Tensor rounded = integers.to(dtype).to(DType::f32);
  const float* next = rounded.values<float>().data();
  for (const std::int64_t x : integers.values<std::int64_t>()) {
    const float y = *next++;
    if (y < -0x1p63F || y >= 0x1p63F || static_cast<std::int64_t>(y) != x) return std::to_string(x);
  }
  return "";
}

}  // namespace

std::span<const StoredType> stored_types() { return stored_type_table; }

const StoredType& stored_type_of(DType dtype) {
  return *std::find_if(stored_type_table.begin(), stored_type_table.end(),
                       [dtype](const StoredType& type) { return type.dtype == dtype; });
}

const StoredType& stored_type_named(std::string_view name) {
  const auto found = std::ranges::find(stored_type_table, name, &StoredType::name);
  PUMICE_CHECK(found != stored_type_table.end(), "no element type is named '{}'; there are {}", name,
               join(stored_type_table, [](const StoredType& type) { return type.name; }));
  return *found;
}

IntegerRange range_of(const StoredType& type) {
  if (type.dtype == DType::boolean) return {0, 1};
  if (type.bytes == 8) return {std::numeric_limits<std::int64_t>::min(), std::numeric_limits<std::int64_t>::max()};
  const std::int64_t count = std::int64_t{1} << (8 * type.bytes);
  return type.name.starts_with('u') ? IntegerRange{0, count - 1} : IntegerRange{-count / 2, count / 2 - 1};
}

std::string first_inexact_entry(const Tensor& tensor, const StoredType& type) {
  if (is_float(tensor.dtype())) return is_float(type.dtype) ? "" : first_inexact_float(tensor.to(DType::f32), type);
  if (&type == &stored_type_of(tensor.dtype())) return "";
  const Tensor integers = tensor.to(DType::i64);
  if (is_float(type.dtype)) return first_rounded_integer(integers, type.dtype);
  IntegerRange range = range_of(type);
  // Only an i64 can be the bits of a u64.
  if (type.name == "u64" && tensor.dtype() != DType::i64) range.lowest = 0;
  return first_integer_outside(integers, range);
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

}  // namespace pumice::formats
