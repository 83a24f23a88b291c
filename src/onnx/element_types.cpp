#include "onnx/element_types.h"

#include <algorithm>
#include <array>

#include "core/check.h"

namespace pumice::onnx {
namespace {

struct TypeNames {
  const char* onnx;
  std::string_view stored = {};  ///< Empty for a type that does not import.
};

// Indexed by TensorProto.DataType. The installed schema may be older than the file, so the names are listed here.
// clang-format off
constexpr auto type_names = std::to_array<TypeNames>({
    {"undefined"}, {"float", "f32"}, {"uint8", "u8"}, {"int8", "i8"}, {"uint16", "u16"}, {"int16", "i16"},
    {"int32", "i32"}, {"int64", "i64"}, {"string"}, {"bool", "bool"}, {"float16", "f16"}, {"double", "f64"},
    {"uint32", "u32"}, {"uint64", "u64"}, {"complex64"}, {"complex128"}, {"bfloat16", "bf16"},
    {"float8e4m3fn"}, {"float8e4m3fnuz"}, {"float8e5m2"}, {"float8e5m2fnuz"}, {"uint4"}, {"int4"}, {"float4e2m1"},
    {"float8e8m0"}, {"uint2"}, {"int2"}});
// clang-format on

TypeNames names_of_type(std::int64_t code) {
  return code >= 0 && code < std::ssize(type_names) ? type_names[code] : TypeNames{"unknown"};
}

}  // namespace

std::optional<ElementType> find_element_type(std::int64_t code) {
  if (names_of_type(code).stored.empty()) return std::nullopt;
  return static_cast<ElementType>(code);
}

ElementType require_element_type(std::int64_t code, const std::string& what) {
  const std::optional<ElementType> type = find_element_type(code);
  if (!type) {
    fail(ErrorKind::unsupported, "{} has the unsupported element type {} ({})", what, names_of_type(code).onnx, code);
  }
  return *type;
}

ElementType element_type_of(DType dtype) {
  return static_cast<ElementType>(
      std::ranges::find(type_names, formats::stored_type_of(dtype).name, &TypeNames::stored) - type_names.begin());
}

const formats::StoredType& storage_of(ElementType type) {
  return formats::stored_type_named(type_names[static_cast<std::size_t>(type)].stored);
}

}  // namespace pumice::onnx
