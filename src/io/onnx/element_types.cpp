#include <array>

#include "core/check.h"
#include "io/onnx/spec.h"

namespace pumice::onnx {
namespace {

struct ElementType {
  const char* name;
  std::optional<DType> dtype = std::nullopt;
};

// Indexed by TensorProto.DataType. The installed schema may be older than the file, so the names are listed here.
// clang-format off
constexpr auto element_types = std::to_array<ElementType>({
    {"undefined"}, {"float", DType::f32}, {"uint8", DType::u8}, {"int8", DType::i8}, {"uint16"}, {"int16"},
    {"int32", DType::i32}, {"int64", DType::i64}, {"string"}, {"bool", DType::boolean}, {"float16", DType::f16},
    {"double"}, {"uint32"}, {"uint64"}, {"complex64"}, {"complex128"}, {"bfloat16", DType::bf16},
    {"float8e4m3fn"}, {"float8e4m3fnuz"}, {"float8e5m2"}, {"float8e5m2fnuz"}, {"uint4"}, {"int4"}, {"float4e2m1"},
    {"float8e8m0"}, {"uint2"}, {"int2"}});
// clang-format on

ElementType element_type_of(std::int64_t code) {
  return code >= 0 && code < std::ssize(element_types) ? element_types[code] : ElementType{"unknown"};
}

}  // namespace

std::optional<DType> find_dtype(std::int64_t element_type) { return element_type_of(element_type).dtype; }

DType require_dtype(std::int64_t element_type, const std::string& what) {
  const ElementType type = element_type_of(element_type);
  if (!type.dtype) {
    fail(ErrorKind::unsupported, "{} has the unsupported element type {} ({})", what, type.name, element_type);
  }
  return *type.dtype;
}

}  // namespace pumice::onnx
