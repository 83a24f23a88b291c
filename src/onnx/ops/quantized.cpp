// Ops on 8-bit tensors, as ONNX Runtime's quantiser writes them. Products are exact; the rest dequantise first.

#include "onnx/ops/convolution.h"

namespace pumice::onnx {
namespace {

/// f32 holds every sum of this many products of two 8-bit differences: 256 * 255 * 255 < 2^24.
constexpr std::int64_t exact_depth = 256;

/// A scale or a zero point as f32. A vector goes along `axis` of `rank`; anything else broadcasts as it is.
Value parameter_along(Call& call, int index, int axis, int rank) {
  const Value parameter = cast(call.input(index), DType::f32);
  if (parameter.type().elements() == 1) return as_scalar(parameter);
  return parameter.rank() == 1 ? along_axis(parameter, from_front(axis, rank), rank) : parameter;
}

Value one_parameter(Call& call, int index) { return as_scalar(cast(call.input(index), DType::f32)); }

/// An 8-bit operand less its zero point, as f32.
Value levels_of(Call& call, int index, int zero_index, int axis) {
  const Value x = call.input(index);
  if (x.dtype() != DType::u8 && x.dtype() != DType::i8) {
    fail(ErrorKind::unsupported, "operand {} must have 8 bits, but it is {}", index, to_string(x.type()));
  }
  Value levels = cast(x, DType::f32);
  if (!call.has_input(zero_index)) return levels;
  return levels - broadcast_to(parameter_along(call, zero_index, axis, x.rank()), x.shape());
}

/// Operand `index`, which its scale and its zero point follow.
Value dequantized(Call& call, int index) {
  return levels_of(call, index, index + 2, 0) * one_parameter(call, index + 1);
}

/// Rounds `steps`, and gives them the zero point at `zero_index` and its type, or else that of operand `like`.
Values requantized(Call& call, const Value& steps, int zero_index, int like = 0) {
  const Typed& model = call.typed_input(call.has_input(zero_index) ? zero_index : like);
  const DType dtype = model.value.dtype();
  PUMICE_CHECK(dtype == DType::u8 || dtype == DType::i8, "the result cannot be {}", to_string(dtype));
  const Value level = call.has_input(zero_index) ? round(steps) + one_parameter(call, zero_index) : round(steps);
  return call.returning({{cast(clamp(level, ops::lowest_of(dtype), ops::highest_of(dtype)), dtype), model.type}});
}

Values quantized_by(Call& call, const Value& y, int scale_index, int like = 0) {
  return requantized(call, y / one_parameter(call, scale_index), scale_index + 1, like);
}

Value exact_matmul(const Value& a, const Value& b) {
  const ir::KeepF32 keep(a.graph());
  const int depth_axis = b.rank() == 1 ? 0 : -2;
  const std::int64_t depth = a.dim(-1);
  if (depth <= exact_depth || depth != b.dim(depth_axis)) return cast(matmul(a, b), DType::i32);
  const std::int64_t parts = (depth + exact_depth - 1) / exact_depth;
  Value total;
  for (std::int64_t part = 0; part < parts; ++part) {
    const std::int64_t first = part * depth / parts, end = (part + 1) * depth / parts;
    const Value sums = cast(matmul(slice(a, -1, first, end), slice(b, depth_axis, first, end)), DType::i32);
    total = total ? total + sums : sums;
  }
  return total;
}

/// A deep filter takes x a few bits at a time, so that no sum passes 2^24.
Value exact_convolution(Call& call, Value x, const Value& weight) {
  const ir::KeepF32 keep(x.graph());
  require_rank(weight, 3, "the weight");
  const std::int64_t depth = count_between(weight, 1, weight.rank());
  int bits = 8;
  while (bits > 0 && depth > exact_depth << (8 - bits)) --bits;
  if (bits == 0) fail(ErrorKind::unsupported, "a filter of {} entries is too large", depth);
  Value total;
  for (int done = 0; done < 8; done += bits) {
    const Value higher = done + bits < 8 ? floor(x * (1.0 / (1 << bits))) : Value();
    const Value digit = higher ? x - higher * (1 << bits) : x;
    const Value sums = cast(convolve(call, digit, weight), DType::i32);
    total = total ? total + sums * (1 << done) : sums;
    x = higher;
  }
  return total;
}

Values convert_dynamic_quantize_linear(Call& call) {
  const Value x = cast(float_input(call, 0), DType::f32);
  const Value zero = full(call.graph(), DType::f32, {}, 0);
  const bool is_empty = x.type().elements() == 0;
  const Value low = is_empty ? zero : minimum(min(x), 0), high = is_empty ? zero : maximum(max(x), 0);
  const Value scale = select(equal(low, high), 1, (high - low) / 255);
  const Value zero_point = round(clamp(-low / scale, 0, 255));
  return {cast(clamp(round(x / scale) + zero_point, 0, 255), DType::u8), scale, cast(zero_point, DType::u8)};
}

Values convert_mat_mul_integer(Call& call) {
  return {exact_matmul(levels_of(call, 0, 2, -2), levels_of(call, 1, 3, -1))};
}

Values convert_conv_integer(Call& call) {
  return {exact_convolution(call, levels_of(call, 0, 2, 1), levels_of(call, 1, 3, 0))};
}

/// What a sum of products of operands 0 and 3 is worth.
Value product_scale(Call& call) { return parameter_along(call, 1, 0, 2) * parameter_along(call, 4, 0, 1); }

Values convert_qlinear_mat_mul(Call& call) {
  const Value sums = exact_matmul(levels_of(call, 0, 2, -2), levels_of(call, 3, 5, -1));
  return requantized(call, cast(sums, DType::f32) * (product_scale(call) / one_parameter(call, 6)), 7);
}

Values convert_qlinear_conv(Call& call) {
  Value sums = exact_convolution(call, levels_of(call, 0, 2, 1), levels_of(call, 3, 5, 0));
  if (call.has_input(8)) sums = sums + along_axis(call.input(8), 1, sums.rank());
  const Value scale = one_parameter(call, 1) * parameter_along(call, 4, 1, sums.rank()) / one_parameter(call, 6);
  return requantized(call, cast(sums, DType::f32) * scale, 7);
}

Values convert_qgemm(Call& call) {
  const auto matrix = [&](int index, const char* name) {
    const bool is_transposed = call.flag(name);
    const Value levels = levels_of(call, index, index + 2, (index == 0) == is_transposed ? 1 : 0);
    return is_transposed ? transpose(levels, 0, 1) : levels;
  };
  Value sums = exact_matmul(matrix(0, "transA"), matrix(3, "transB"));
  if (call.has_input(6)) sums = sums + broadcast_to(call.input(6), sums.shape());
  const Value scale = product_scale(call) * call.real("alpha", 1);
  if (!call.has_input(7)) return {cast(sums, DType::f32) * scale};
  return requantized(call, cast(sums, DType::f32) * (scale / one_parameter(call, 7)), 8);
}

template <Value (*Op)(const Operand&, const Operand&)>
Values qlinear_binary(Call& call) {
  return quantized_by(call, Op(dequantized(call, 0), dequantized(call, 3)), 6);
}

/// QLinearX runs the converter of X, which reads the attributes.
Values qlinear_unary(Call& call) {
  constexpr std::string_view prefix = "com.microsoft.QLinear";
  if (call.flag("channels_last")) fail(ErrorKind::unsupported, "channels_last is not supported");
  call.replace_input(0, dequantized(call, 0));
  return quantized_by(call, converter_of(call.op().substr(prefix.size())).convert(call)[0], 3);
}

Values convert_qlinear_softmax(Call& call) {
  const Value x = dequantized(call, 0);
  const int axis = call.axis(-1, x.rank());
  const bool spans_later_axes = call.require<std::int64_t>("opset") < 13;
  return quantized_by(call, spans_later_axes ? reshape(softmax(flattened(x, axis)), x.shape()) : softmax(x, axis), 3);
}

Values convert_qlinear_concat(Call& call) {
  Values parts{dequantized(call, 2)};
  for (int index = 5; index < call.input_count(); index += 3) parts.push_back(dequantized(call, index));
  return quantized_by(call, concat(parts, from_front(call.require<std::int64_t>("axis"), parts[0].rank())), 0, 2);
}

Values convert_qlinear_where(Call& call) {
  return quantized_by(call, select(call.input(0), dequantized(call, 1), dequantized(call, 4)), 7, 1);
}

}  // namespace

Converters quantized_converters() {
  return {{"ConvInteger", convert_conv_integer},
          {"DynamicQuantizeLinear", convert_dynamic_quantize_linear},
          {"MatMulInteger", convert_mat_mul_integer},
          {"QLinearConv", convert_qlinear_conv},
          {"QLinearMatMul", convert_qlinear_mat_mul},
          {"com.microsoft.QGemm", convert_qgemm},
          {"com.microsoft.QLinearAdd", qlinear_binary<add>},
          {"com.microsoft.QLinearAveragePool", qlinear_unary},
          {"com.microsoft.QLinearConcat", convert_qlinear_concat},
          {"com.microsoft.QLinearGlobalAveragePool", qlinear_unary},
          {"com.microsoft.QLinearLeakyRelu", qlinear_unary},
          {"com.microsoft.QLinearMul", qlinear_binary<multiply>},
          {"com.microsoft.QLinearSigmoid", qlinear_unary},
          {"com.microsoft.QLinearSoftmax", convert_qlinear_softmax},
          {"com.microsoft.QLinearWhere", convert_qlinear_where}};
}

}  // namespace pumice::onnx
