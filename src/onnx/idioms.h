#pragma once

#include <array>

#include "onnx/fold.h"
#include "onnx/typed.h"

namespace pumice::onnx {

/// Finds the ops that exporters spell out in small ones (GELU, SiLU, layer normalisation, attention), for which the
/// backends have faster kernels. The small ones stay in the graph for as long as something else reads them.
class Idioms {
 public:
  using Operands = std::array<Value, 3>;

  explicit Idioms(Folder& folder) : folder_(folder) {}

  /// Notes that an ONNX `op` made `result` from these first operands. Gives `result`, or the op that it spells.
  Value recognize(const std::string& op, Operands operands, const Typed& result);

  struct Pattern;
  using Captures = std::array<Value, 7>;

 private:
  struct Origin {
    std::string op;
    Operands operands;
  };

  bool matches(const Pattern& pattern, const Value& value, Captures& captures);
  std::optional<float> number_in(const Value& value);
  bool is_all_zeros(const Value& value);
  // Each gives its op in `dtype`, which a widened operand does not have yet.
  Value as_activation(const Value& result, DType dtype);
  Value as_layer_norm(const Value& result, DType dtype);
  Value as_attention(const Value& result, DType dtype);

  Folder& folder_;
  std::unordered_map<int, Origin> origins_;
};

}  // namespace pumice::onnx
