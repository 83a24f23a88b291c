#pragma once

// More ops on arrays: ordering, scattering, random numbers, bits and einsum. They follow the rules of <pumice/ops.h>.

#include <string>

#include <pumice/ops.h>

namespace pumice {

// ---- Elementwise

PUMICE_API Value asin(const Value& x);
PUMICE_API Value acos(const Value& x);
PUMICE_API Value atan(const Value& x);
/// The angle of the point (x, y), from -pi to pi. Zeros and infinities give what they do in C.
PUMICE_API Value atan2(const Value& y, const Value& x);

/// These take integers, in two's complement, or bools.
PUMICE_API Value bitwise_not(const Value& x);
PUMICE_API Value bitwise_and(const Value& a, const Operand& b);
PUMICE_API Value bitwise_or(const Value& a, const Operand& b);
PUMICE_API Value bitwise_xor(const Value& a, const Operand& b);
/// These take integers. A count that is negative, or at least the width, shifts every bit out.
PUMICE_API Value shift_left(const Value& x, const Operand& count);
/// Keeps the sign.
PUMICE_API Value shift_right(const Value& x, const Operand& count);

// ---- Sums and products

/// Entry i along `axis` is the sum of entries 0..i. The result has the dtype of x.
PUMICE_API Value cumsum(const Value& x, int axis);
/// NumPy's `einsum`, such as "bij,bjk->bik", with ellipses and implicit results. It contracts from left to right.
PUMICE_API Value einsum(const std::string& equation, const std::vector<Value>& operands);
/// x / sqrt(mean(x x) + epsilon) gain, along the last axis. The gain may be an empty Value.
PUMICE_API Value rms_norm(const Value& x, const Value& gain = {}, const NormOptions& options = {});

// ---- Ordering. Equal entries keep their order, and NaN counts as the largest.

enum class SortOrder { ascending, descending };
struct Sorted {
  Value values;
  Value indices;  ///< i32: where along the axis each value was.
};
PUMICE_API Sorted sort(const Value& x, int axis = -1, SortOrder order = SortOrder::ascending);
/// The first k entries of `sort`: the largest, unless the order is ascending.
PUMICE_API Sorted top_k(const Value& x, std::int64_t k, int axis = -1, SortOrder order = SortOrder::descending);

// ---- Scattering. Indices are i32 or i64: a negative one counts from the end, and the rest are clamped.

/// How an update joins the entry that it is aimed at. With `replace`, the last of several wins.
enum class ScatterMode { replace, add, multiply, minimum, maximum };
/// Writes where `gather(x, indices, axis)` reads, and `updates` has the shape of what that gives.
/// PyTorch's `index_copy`, `index_add` and `index_reduce`. A device gives the same bits on every run.
PUMICE_API Value scatter(const Value& x, const Value& indices, const Value& updates, int axis = 0,
                         ScatterMode mode = ScatterMode::replace);
/// Writes where `gather_elements(x, indices, axis)` reads, and `updates` has the shape of `indices`.
/// PyTorch's `scatter`, `scatter_add` and `scatter_reduce`.
PUMICE_API Value scatter_elements(const Value& x, const Value& indices, const Value& updates, int axis,
                                  ScatterMode mode = ScatterMode::replace);

// ---- Random numbers. `key` is one to four i32, such as a seed and a step. The result depends on the key alone, so
// each draw needs its own: keep a counter in a state. Every device gives the same bits.

/// i32, from Philox4x32-10.
PUMICE_API Value random_bits(const Value& key, const Shape& shape);
/// f32, at least 0 and below 1.
PUMICE_API Value random_uniform(const Value& key, const Shape& shape);
/// f32, with mean 0 and variance 1.
PUMICE_API Value random_normal(const Value& key, const Shape& shape);

}  // namespace pumice
