#include "io/onnx/ops/common.h"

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

DType read_dtype_or(Call& call, const char* name, DType fallback) {
  const std::int64_t element_type = call.integer(name, 0);
  return element_type == 0 ? fallback : require_dtype(element_type, name);
}

Values convert_quantize_linear(Call& call) {
  call.ignore("saturate");  // It applies to the 8-bit floats alone.
  const Value x = call.input(0);
  const DType dtype = read_dtype_or(call, "output_dtype", call.has_input(2) ? call.input(2).dtype() : DType::u8);
  if (dtype != DType::u8 && dtype != DType::i8)
    fail(ErrorKind::unsupported, "the result cannot be {}", to_string(dtype));
  const DType precision = read_dtype_or(call, "precision", float_input(call, 1).dtype());
  const Value steps = cast(x, precision) / cast(quantization_parameter(call, 1, x), precision);
  Value level = round(cast(steps, DType::f32));
  if (call.has_input(2)) level = level + quantization_parameter(call, 2, x);
  return {cast(dtype == DType::u8 ? clamp(level, 0, 255) : clamp(level, -128, 127), dtype)};
}

Values convert_dequantize_linear(Call& call) {
  const Value x = call.input(0);
  const DType dtype = read_dtype_or(call, "output_dtype", float_input(call, 1).dtype());
  Value level = cast(x, DType::f32);
  if (call.has_input(2)) level = level - quantization_parameter(call, 2, x);
  return {cast(level * quantization_parameter(call, 1, x), dtype)};
}

}  // namespace

Converters quantization_converters() {
  return {{"DequantizeLinear", convert_dequantize_linear}, {"QuantizeLinear", convert_quantize_linear}};
}

}  // namespace pumice::onnx
