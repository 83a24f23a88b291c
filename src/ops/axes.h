#pragma once

// Steps that ops along one axis share.

#include <numeric>

#include "ops/rules.h"

namespace pumice::ops {

/// Both axes count from the front.
inline Value with_axis_moved(const Value& x, int from, int to) {
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

/// x as [rows, axis].
inline Value lines_along(const Value& x, int axis) {
  return reshape(with_axis_moved(x, axis, x.rank() - 1), {element_count(with_size(x.shape(), axis, 1)), x.dim(axis)});
}

/// Undoes `lines_along` for a tensor that had `shape`. The lines may have another length by now.
inline Value from_lines(const Value& lines, Shape shape, int axis) {
  shape.erase(shape.begin() + axis);
  shape.push_back(lines.dim(1));
  return with_axis_moved(reshape(lines, shape), static_cast<int>(shape.size()) - 1, axis);
}

inline Value reversed_along(const Value& x, int axis) { return slice(x, axis, -1, -x.dim(axis) - 1, -1); }

/// As f32, i32 or i64, whichever holds x: the dtypes of the kernels that sort, scan and scatter.
inline Value as_wide(const Value& x) {
  return is_index(x.dtype()) ? x : cast(x, is_float(x.dtype()) ? DType::f32 : DType::i32);
}

inline void check_wide(const char* op, const Value& x, int rank) {
  PUMICE_CHECK(x.rank() == rank && (x.dtype() == DType::f32 || is_index(x.dtype())),
               "{}: a node takes f32, i32 or i64 of rank {}, not {}", op, rank, describe(x));
}

}  // namespace pumice::ops
