#pragma once

// ONNX's element types, and the dtypes that hold them. Five have no dtype of their own: double is held in f32, int16
// and uint16 in i32, uint32 in i64, and uint64 in the i64 of the same bits.

#include <optional>

#include "formats/stored_type.h"

namespace pumice::onnx {

/// The types that import, under the codes of TensorProto.DataType.
enum class ElementType {
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  bfloat16 = 16,
};

/// The type with ONNX's `code`, if it imports. Exported for the tests.
PUMICE_API std::optional<ElementType> find_element_type(std::int64_t code);
/// The same, or an error that says which type `what` has.
ElementType require_element_type(std::int64_t code, const std::string& what);
ElementType element_type_of(DType dtype);

const formats::StoredType& storage_of(ElementType type);
inline DType holder_of(ElementType type) { return storage_of(type).dtype; }
inline bool has_own_dtype(ElementType type) { return element_type_of(holder_of(type)) == type; }

}  // namespace pumice::onnx
