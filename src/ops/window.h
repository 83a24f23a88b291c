#pragma once

// The geometry that convolutions and pools share.

#include "ops/rules.h"

namespace pumice::ops {

/// How a kernel slides along one axis.
struct Window {
  std::int64_t stride = 1, dilation = 1;
  std::int64_t before = 0, after = 0;  ///< Padding.
};

inline std::vector<Window> windows_from(std::int64_t stride, std::int64_t dilation, Padding1d padding) {
  return {{stride, dilation, padding.left, padding.right}};
}

inline std::vector<Window> windows_from(Size2d stride, Size2d dilation, Padding2d padding) {
  return {{stride.height, dilation.height, padding.top, padding.bottom},
          {stride.width, dilation.width, padding.left, padding.right}};
}

/// {stride, padding, dilation}. The padding lists every axis's start, then every axis's end.
Attributes window_attributes(const std::vector<Window>& windows);
std::vector<Window> checked_windows(const char* op, const Attributes& attributes, std::size_t axes);

/// The number of positions of a kernel of `taps` along an axis of x. With `ceil_mode` the last may overhang, so long
/// as it starts before the trailing padding. Throws if there is none.
std::int64_t checked_positions(const char* op, const Value& x, int axis, std::int64_t taps, const Window& window,
                               bool ceil_mode = false);

/// Checks the ranks and dtypes of (x, weight), and that there are groups and taps.
void check_convolution_operands(const char* op, const Values& inputs, const Attributes& attributes, int axes);

/// The attributes of a 1-D convolution, as those of a 2-D one over a height of 1.
Attributes with_unit_height(const char* op, const Attributes& attributes);

// What the gradients of windows are made of.

/// x from `start` on, in an axis of `size` that is otherwise zeros. What falls outside the axis is dropped.
Value among_zeros(const Value& x, int axis, std::int64_t start, std::int64_t size);
/// x with `step` - 1 zeros between its entries.
Value dilated(const Value& x, int axis, std::int64_t step);
/// The reverse of padding and unfolding an axis of `size`: each entry is the sum of the taps that read it.
Value overlap_add(const Value& windows, int axis, const Window& window, std::int64_t size);
/// The gradient of a 2-D convolution's filters, which have `shape`. Windows of x past the end of dy do not count.
Value filter_gradient(const Value& x, const Value& dy, const Shape& shape, const Attributes& attributes);

}  // namespace pumice::ops
