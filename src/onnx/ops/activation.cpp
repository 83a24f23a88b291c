#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

Value relu_of_any_dtype(const Value& x) { return is_float(x.dtype()) ? relu(x) : maximum(x, 0); }
Value hard_sigmoid(const Value& x, double slope, double offset) { return clamp(x * slope + offset, 0, 1); }
Value hard_swish(const Value& x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }
Value mish(const Value& x) { return x * tanh(softplus(x)); }
Value softsign(const Value& x) { return x / (abs(x) + 1); }

Values convert_leaky_relu(Call& call) { return {leaky_relu(call.input(0), call.real("alpha", 0.01F))}; }
Values convert_elu(Call& call) { return {elu(call.input(0), call.real("alpha", 1))}; }

Values convert_selu(Call& call) {
  return {elu(call.input(0), call.real("alpha", 1.6732632F)) * call.real("gamma", 1.0507010F)};
}

Values convert_celu(Call& call) {
  const Value x = float_input(call, 0);
  const double alpha = call.real("alpha", 1);
  return {select(greater(x, 0), x, (exp(x / alpha) - 1) * alpha)};
}

Values convert_prelu(Call& call) {
  const Value x = call.input(0);
  return {select(less(x, 0), x * call.input(1), x)};
}

Values convert_thresholded_relu(Call& call) {
  const Value x = float_input(call, 0);
  return {select(greater(x, call.real("alpha", 1)), x, 0)};
}

Values convert_shrink(Call& call) {
  const Value x = float_input(call, 0);
  const double bias = call.real("bias", 0);
  const double threshold = call.real("lambd", 0.5F);
  return {select(less(x, -threshold), x + bias, select(greater(x, threshold), x - bias, 0))};
}

Values convert_gelu(Call& call) {
  return {call.choice("approximate", {"none", "tanh"}) == "none" ? gelu(call.input(0)) : gelu_tanh(call.input(0))};
}

Values convert_hard_sigmoid(Call& call) {
  return {hard_sigmoid(float_input(call, 0), call.real("alpha", 0.2F), call.real("beta", 0.5F))};
}

Values convert_swish(Call& call) {
  const Value x = call.input(0);
  const double alpha = call.real("alpha", 1);
  return {alpha == 1 ? silu(x) : x * sigmoid(x * alpha)};
}

Value hardmax(const Value& x, int axis) {
  const Value positions = along_axis(iota(x.graph(), DType::i32, x.dim(axis)), axis, x.rank());
  return cast(equal(argmax(x, axis, true), positions), x.dtype());
}

/// Before opset 13 these ops work on all the axes from `axis` on, as one.
template <Value (*Op)(const Value&, int)>
Values softmax_like(Call& call) {
  const Value x = call.input(0);
  if (call.opset() >= 13) return {Op(x, call.axis(-1, x.rank()))};
  const int axis = call.axis(1, x.rank());
  return {axis == x.rank() - 1 ? Op(x, axis) : reshape(Op(flattened(x, axis), 1), x.shape())};
}

Values convert_dropout(Call& call) {
  call.ignore("ratio");
  call.ignore("seed");
  const bool has_ratio = static_cast<bool>(call.optional_input(1));
  const bool is_training = call.has_input(2) && call.known_number(2) != 0;
  if (is_training && (!has_ratio || call.known_number(1) != 0)) {
    fail(ErrorKind::unsupported, "training mode is random; export the model in evaluation mode");
  }
  const Value x = call.input(0);
  return {x, full(call.graph(), call.opset() < 10 ? x.dtype() : DType::boolean, x.shape(), 1)};
}

}  // namespace

Converters activation_converters() {
  return {{"Celu", convert_celu},
          {"Dropout", convert_dropout},
          {"Elu", convert_elu},
          {"Gelu", convert_gelu},
          {"HardSigmoid", convert_hard_sigmoid},
          {"HardSwish", unary<hard_swish>},
          {"Hardmax", softmax_like<hardmax>},
          {"LeakyRelu", convert_leaky_relu},
          {"LogSoftmax", softmax_like<log_softmax>},
          {"Mish", unary<mish>},
          {"PRelu", convert_prelu},
          {"Relu", unary<relu_of_any_dtype>},
          {"Selu", convert_selu},
          {"Shrink", convert_shrink},
          {"Sigmoid", unary<sigmoid>},
          {"Softmax", softmax_like<softmax>},
          {"Softplus", unary<softplus>},
          {"Softsign", unary<softsign>},
          {"Swish", convert_swish},
          {"ThresholdedRelu", convert_thresholded_relu}};
}

}  // namespace pumice::onnx
