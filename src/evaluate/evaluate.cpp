#include "evaluate/evaluate.h"

#include "core/check.h"
#include "evaluate/loops.h"

namespace pumice::loops {
namespace {

using Loop = Tensor (*)(const Call&);

Loop loop_for(ir::Op op) {
  using ir::Op;
  if (op >= Op::reshape && op <= Op::slice_update) return move_data;
  if (op >= Op::cast && op <= Op::select) return elementwise;
  if (ir::is_reduction(op)) return reduce;
  switch (op) {
    case Op::matmul: return matmul;
    case Op::conv2d: return conv2d;
    case Op::interpolate1d: return interpolate1d;
    case Op::softmax_cross_entropy: return softmax_cross_entropy;
    default: return nullptr;
  }
}

}  // namespace
}  // namespace pumice::loops

namespace pumice {

bool can_evaluate(ir::Op op) { return loops::loop_for(op) != nullptr; }

std::vector<Tensor> evaluate(ir::Op op, const Attributes& attributes, const std::vector<Tensor>& inputs,
                             const std::vector<TensorType>& results) {
  PUMICE_ASSERT(can_evaluate(op) && results.size() == 1);
  const TensorType& result = results[0];
  if (result.elements() == 0) return {Tensor(result.dtype, result.shape)};
  return {loops::loop_for(op)({op, attributes, inputs, result})};
}

}  // namespace pumice
