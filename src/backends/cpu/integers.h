#pragma once

// Elementwise ops on integers and bools, all of which are held as i64, and the ops that cross between those and floats.

#include "backends/cpu/simd/simd.h"

namespace pumice::cpu {

/// A unary op ignores y. Results wrap at 64 bits. `out` may be an operand.
void integer_op(ir::Op op, const std::int64_t* x, const std::int64_t* y, std::int64_t* out, Index count);
/// Wraps values into the range of `dtype`.
void wrap_integers(DType dtype, const std::int64_t* x, std::int64_t* out, Index count);
/// `equal` or `less`.
void compare_floats(ir::Op op, const float* x, const float* y, std::int64_t* out, Index count);

void select_values(const std::int64_t* condition, const float* x, const float* y, float* out, Index count);
void select_values(const std::int64_t* condition, const std::int64_t* x, const std::int64_t* y, std::int64_t* out,
                   Index count);

}  // namespace pumice::cpu
