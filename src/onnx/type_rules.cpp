#include "onnx/type_rules.h"

#include <algorithm>
#include <set>

#include "core/check.h"

namespace pumice::onnx {
namespace {

using OpSet = std::set<std::string_view>;

bool is_view_op(const std::string& op) {
  static const OpSet views{"Expand", "Flatten", "Identity",  "Reshape",  "Slice",
                           "Split",  "Squeeze", "Transpose", "Unsqueeze"};
  return views.contains(op);
}

bool scatters_an_extreme(const NodeSpec& node) {
  return node.op.starts_with("Scatter") && std::ranges::any_of(node.attributes, [](const AttributeSpec& attribute) {
           const auto* word = std::get_if<std::string>(&attribute.value);
           return word != nullptr && (*word == "max" || *word == "min");
         });
}

IntegerRule integer_rule_of(const NodeSpec& node) {
  // clang-format off
  static const OpSet exact{
      "Cast", "CastLike", "CenterCropPad", "Concat", "DepthToSpace", "DequantizeLinear", "Equal", "EyeLike", "Gather",
      "GatherElements", "GatherND", "Mod", "OneHot", "Pad", "QuantizeLinear", "Range", "Resize", "Shape", "Sign",
      "Size", "SpaceToDepth", "Tile", "Trilu", "Where", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Compress", "Loop",
      "NonZero", "ReverseSequence", "Scan", "TensorScatter", "Upsample"};
  static const OpSet modular{
      "Abs", "Add", "CumSum", "Div", "Einsum", "Mul", "Neg", "Pow", "ReduceProd", "ReduceSum", "ReduceSumSquare",
      "Scatter", "ScatterElements", "ScatterND", "Sub", "Sum", "BitShift", "BitwiseNot", "Col2Im"};
  static const OpSet ordered{
      "ArgMax", "ArgMin", "Clip", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Min", "ReduceMax",
      "ReduceMin", "TopK", "Unique"};
  // clang-format on
  static const OpSet by_value{"PRelu", "ReduceL1", "ReduceL2", "ReduceMean", "Relu"};
  if (ordered.contains(node.op) || scatters_an_extreme(node)) return IntegerRule::ordered;
  if (exact.contains(node.op) || is_view_op(node.op)) return IntegerRule::exact;
  if (modular.contains(node.op)) return IntegerRule::modular;
  return by_value.contains(node.op) ? IntegerRule::by_value : IntegerRule::refused;
}

// Exporters spell a norm out as squares, a mean, a root and a quotient. In f16 the square of 256 is already infinite,
// and PyTorch's kernel, which the file describes, never stores it. So such results stay in f32 through the arithmetic
// that follows, and are rounded only for an op that gains from f16, such as a matmul, or for an output.

bool starts_widening(const std::string& op, const std::vector<Typed>& operands) {
  // clang-format off
  static const OpSet ops{
      "CumSum", "Exp", "GlobalAveragePool", "Mean", "Pow", "Reciprocal", "ReduceL1", "ReduceL2", "ReduceLogSum",
      "ReduceLogSumExp", "ReduceMean", "ReduceProd", "ReduceSum", "ReduceSumSquare"};
  // clang-format on
  // The two factors of a square need not be one tensor.
  const bool may_square = op == "Mul" && operands.size() == 2 && operands[0].value && operands[1].value &&
                          operands[0].value.shape() == operands[1].value.shape();
  return may_square || ops.contains(op);
}

bool continues_widening(const std::string& op) {
  // clang-format off
  static const OpSet ops{
      "Abs", "Add", "AveragePool", "Clip", "Div", "Log", "Max", "Min", "Mul", "Neg", "Pad", "ReduceMax", "Relu", "Sqrt",
      "Sub", "Sum", "Tile", "Where"};
  // clang-format on
  return ops.contains(op) || is_view_op(op);
}

}  // namespace

TypeRules::TypeRules(const NodeSpec& node, const std::vector<Typed>& operands) : integers_(integer_rule_of(node)) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Typed& x = operands[i];
    if (!x.value) continue;
    if (is_16_bit_float(x.type)) {
      widens_ = widens_ || starts_widening(node.op, operands) || (x.is_widened() && continues_widening(node.op));
    } else if (x.type == ElementType::float64) {
      has_doubles_ = true;
    } else if ((integers_ == IntegerRule::refused && !has_own_dtype(x.type)) ||
               (integers_ == IntegerRule::by_value && x.type == ElementType::uint64)) {
      fail(ErrorKind::unsupported, "operand {} cannot be {}", i, storage_of(x.type).name);
    }
    const std::int64_t elements = x.value.type().elements();
    if (i == 0) is_empty_ = elements == 0;
    const bool is_summed = i == 0 && node.op.starts_with("Reduce") && starts_widening(node.op, operands);
    if (is_summed || (x.is_statistic && continues_widening(node.op))) {
      largest_statistic_ = std::max(largest_statistic_, elements);
    }
  }
}

Value TypeRules::operand(const Typed& x) const {
  if (widens_ && is_16_bit_float(x.type)) return cast(x.value, DType::f32);
  return integers_ == IntegerRule::ordered && x.type == ElementType::uint64 ? top_bit_flipped(x.value) : x.narrowed();
}

Typed TypeRules::result(const Value& value, ElementType type) const {
  if (type == ElementType::float32) return {value, type, value.type().elements() <= largest_statistic_};
  if (integers_ == IntegerRule::modular || integers_ == IntegerRule::by_value) return {wrapped(value, type), type};
  if (integers_ != IntegerRule::ordered) return {value, type};
  if (type == ElementType::uint64) return {top_bit_flipped(value), type};
  if (!is_empty_ || has_own_dtype(type) || type == ElementType::float64) return {value, type};
  // The extreme of nothing is an end of the type's range, not of the dtype's.
  const formats::IntegerRange range = formats::range_of(storage_of(type));
  return {clamp(value, static_cast<double>(range.lowest), static_cast<double>(range.highest)), type};
}

}  // namespace pumice::onnx
