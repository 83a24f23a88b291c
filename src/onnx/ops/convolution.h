#pragma once

#include "onnx/ops/common.h"

namespace pumice::onnx {

/// ONNX's Conv of these operands, with the attributes of `call`.
Value convolve(Call& call, const Value& x, const Value& weight, const Value& bias = {});

}  // namespace pumice::onnx
