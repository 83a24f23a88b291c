#pragma once

#include "ir/op.h"

namespace pumice {

/// Whether `evaluate` has loops for the op. True for every primitive.
PUMICE_API bool can_evaluate(ir::Op op);

/// Computes one node on the host with plain loops that accumulate in double.
/// It serves constant folding and the reference backend. A result may share memory with an input.
PUMICE_API std::vector<Tensor> evaluate(ir::Op op, const Attributes& attributes, const std::vector<Tensor>& inputs,
                                        const std::vector<TensorType>& results);

}  // namespace pumice
