#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

template <Value (*Op)(const Value&, const Value&)>
Values logical(Call& call) {
  return {Op(call.input(0), call.input(1))};
}

Values convert_is_nan(Call& call) {
  const Value x = float_input(call, 0);
  return {not_equal(x, x)};
}

Values convert_is_inf(Call& call) {
  const Value x = float_input(call, 0);
  Value found = full(call.graph(), DType::boolean, x.shape(), 0);
  if (call.flag("detect_negative", true)) found = logical_or(found, equal(x, -infinity));
  if (call.flag("detect_positive", true)) found = logical_or(found, equal(x, infinity));
  return {found};
}

Values convert_where(Call& call) { return {select(call.input(0), call.input(1), call.input(2))}; }

}  // namespace

Converters logic_converters() {
  return {{"And", logical<logical_and>},  {"Equal", binary<equal>},
          {"Greater", binary<greater>},   {"GreaterOrEqual", binary<greater_equal>},
          {"IsInf", convert_is_inf},      {"IsNaN", convert_is_nan},
          {"Less", binary<less>},         {"LessOrEqual", binary<less_equal>},
          {"Not", unary<logical_not>, 1}, {"Or", logical<logical_or>},
          {"Where", convert_where},       {"Xor", logical<logical_xor>}};
}

}  // namespace pumice::onnx
