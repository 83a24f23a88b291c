#pragma once

#include "onnx/ops/common.h"

namespace pumice::onnx {

/// How a convolution or a pooling moves along one spatial axis.
struct Window {
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;

  std::int64_t span() const { return (size - 1) * dilation + 1; }
  /// Splits `total` between the ends. The odd one goes after with "SAME_UPPER", and else before.
  void share_padding(std::int64_t total, std::string_view auto_pad);
};

std::string_view read_auto_pad(Call& call);
/// A list with one entry for each of `count` axes.
Integers read_per_axis(Call& call, const char* name, std::size_t count, std::int64_t least);
/// The strides, dilations and explicit pads for an image [N, C, ...].
std::vector<Window> read_windows(Call& call, const Shape& image, const Shape& kernel);
/// The same, with the pads that auto_pad asks for.
std::vector<Window> read_padded_windows(Call& call, const Value& x, const Shape& kernel);

/// Pads one axis. A negative count crops.
Value pad_axis(const Value& x, int axis, std::int64_t before, std::int64_t after, double filler = 0);
/// The windows along `axis`, with their taps on a new last axis.
Value taps_along(const Value& x, int axis, const Window& window, double filler = 0);

}  // namespace pumice::onnx
