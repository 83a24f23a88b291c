#pragma once

#include "onnx/ops/common.h"

namespace pumice::onnx {

/// NumPy's `einsum`, contracted from left to right with `matmul`.
Value einsum(const std::string& equation, const Values& operands);

}  // namespace pumice::onnx
