#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

/// A scale or a zero point, as f32 that broadcasts against x: one number, one an index of an axis, or one a block.
Value quantization_parameter(Call& call, int index, const Value& x) {
  call.ignore("axis");
  const std::int64_t block = checked_count(call.integer("block_size", 0), 0, "block_size");
  const Value parameter = cast(call.input(index), DType::f32);
  if (parameter.type().elements() == 1) return as_scalar(parameter);
  const int axis = call.axis(1, x.rank());
  if (block == 0) return broadcast_to(along_axis(parameter, axis, x.rank()), x.shape());
  require_rank(parameter, x.rank(), "a blocked scale");
  return broadcast_to(crop(repeat_each(parameter, axis, block), axis, 0, x.dim(axis)), x.shape());
}

ElementType read_type_or(Call& call, const char* name, ElementType fallback) {
  const std::int64_t code = call.integer(name, 0);
  return code == 0 ? fallback : require_element_type(code, name);
}

/// The attribute `name`, or else the type of the scale.
ElementType read_real_type(Call& call, const char* name) {
  float_input(call, 1);
  return read_type_or(call, name, call.typed_input(1).type);
}

Values convert_quantize_linear(Call& call) {
  call.ignore("saturate");  // It applies to the 8-bit floats alone.
  const Value x = call.input(0);
  const ElementType type =
      read_type_or(call, "output_dtype", call.has_input(2) ? call.typed_input(2).type : ElementType::uint8);
  const formats::StoredType& storage = storage_of(type);
  if (storage.bytes > 2 || is_float(storage.dtype) || type == ElementType::boolean) {
    fail(ErrorKind::unsupported, "the result cannot be {}", storage.name);
  }
  const DType precision = holder_of(read_real_type(call, "precision"));
  const Value steps = cast(x, precision) / cast(quantization_parameter(call, 1, x), precision);
  Value level = round(cast(steps, DType::f32));
  if (call.has_input(2)) level = level + quantization_parameter(call, 2, x);
  const formats::IntegerRange range = formats::range_of(storage);
  level = clamp(level, static_cast<double>(range.lowest), static_cast<double>(range.highest));
  return call.returning({{cast(level, storage.dtype), type}});
}

Values convert_dequantize_linear(Call& call) {
  const Value x = call.input(0);
  const DType dtype = holder_of(read_real_type(call, "output_dtype"));
  Value level = cast(x, DType::f32);
  if (call.has_input(2)) level = level - quantization_parameter(call, 2, x);
  return {cast(level * quantization_parameter(call, 1, x), dtype)};
}

}  // namespace

Converters quantization_converters() {
  return {{"DequantizeLinear", convert_dequantize_linear}, {"QuantizeLinear", convert_quantize_linear}};
}

}  // namespace pumice::onnx
