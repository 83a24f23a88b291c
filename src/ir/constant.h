#pragma once

#include <pumice/tensor.h>

#include <functional>
#include <memory>
#include <string>

namespace pumice::ir {

/// Contents known at compile time, and produced only when a backend asks: a weight that is already on the device is
/// never read again.
struct Constant {
  /// Equal for equal contents, among the constants of one `Parameters`.
  std::string key;
  /// What `load` returns. An f32 value may be stored as f16 or bf16, which hold it exactly.
  TensorType stored;
  std::function<Tensor()> load;
};

using ConstantPtr = std::shared_ptr<const Constant>;

/// Holds a copy of `tensor`.
ConstantPtr literal(const Tensor& tensor);
/// The same values, rounded to `dtype`.
ConstantPtr converted(const ConstantPtr& constant, DType dtype);

}  // namespace pumice::ir
