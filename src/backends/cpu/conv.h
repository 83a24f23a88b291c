#pragma once

#include "backends/cpu/panels.h"

namespace pumice::cpu {

/// A convolution's sizes by name. Channels are those of one group.
struct ConvShape {
  explicit ConvShape(const plan::Conv& kernel)
      : images(kernel.x.size(0)),
        height(kernel.x.size(2)),
        width(kernel.x.size(3)),
        out_height(kernel.out.size(2)),
        out_width(kernel.out.size(3)),
        taps_high(kernel.w.size(0)),
        taps_wide(kernel.w.size(1)),
        inputs(kernel.w.size(2)),
        outputs(kernel.w.size(3) / kernel.groups),
        groups(kernel.groups) {}

  Index depth() const { return taps_high * taps_wide * inputs; }
  /// One matrix for each group.
  Matrices filters() const { return {{{groups, outputs}}, {outputs, 1}, {depth(), groups * outputs}}; }

  Index images, height, width, out_height, out_width, taps_high, taps_wide, inputs, outputs, groups;
};

/// The row (axis 0) or column (axis 1) that a tap reads for a result. It may lie in the padding.
inline Index tap_position(const plan::Conv& kernel, int axis, Index result, Index tap) {
  return result * kernel.stride[axis] - kernel.padding[axis] + tap * kernel.dilation[axis];
}

/// The i in 0..count for which first + i * step lies in 0..size.
struct Inside {
  Inside(Index first, Index step, Index count, Index size)
      : begin(std::clamp<Index>(-floor_div(first, step), 0, count)),
        end(std::clamp<Index>(floor_div(size - 1 - first, step) + 1, begin, count)) {}

  Index begin, end;
};

}  // namespace pumice::cpu
