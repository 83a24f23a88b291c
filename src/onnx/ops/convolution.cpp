#include "onnx/ops/convolution.h"

#include <algorithm>

#include "onnx/ops/window.h"

namespace pumice::onnx {
namespace {

struct Convolution {
  Value x;
  Value weight;
  Value bias;
  std::int64_t groups;
  Shape kernel;
};

Convolution read_convolution(Call& call, const Value& x, const Value& weight, const Value& bias) {
  require_rank(weight, 3, "the weight");
  if (weight.rank() > 5) fail(ErrorKind::unsupported, "more than 3 spatial axes are not supported");
  const Shape kernel = sizes_between(weight, 2, weight.rank());
  PUMICE_CHECK(call.find<Integers>("kernel_shape").value_or(kernel) == kernel,
               "kernel_shape does not fit the weight, {}", to_string(weight.shape()));
  return {x, weight, bias, checked_count(call.integer("group", 1), 1, "group"), kernel};
}

/// x [N, C, D, H, W] as [N D', C taps, H, W]: a 3-D convolution is a 2-D one with its depth taps as more channels.
Value depth_as_channels(const Value& x, const Window& depth) {
  const Value taps = transpose(taps_along(x, 2, depth), {0, 2, 1, 5, 3, 4});
  return reshape(taps, {count_between(taps, 0, 2), count_between(taps, 2, 4), x.dim(3), x.dim(4)});
}

Value depth_from_batch(const Value& y, std::int64_t batch) {
  return transpose(reshape(y, {batch, -1, y.dim(1), y.dim(2), y.dim(3)}), 1, 2);
}

Value merge_with_next(const Value& x, int axis) {
  return reshape(x, joined(joined(sizes_between(x, 0, axis), {count_between(x, axis, axis + 2)}),
                           sizes_between(x, axis + 2, x.rank())));
}

Values convert_conv(Call& call) {
  return {convolve(call, float_input(call, 0), float_input(call, 1), call.optional_input(2))};
}

/// Here `before` and `after` crop the result. A negative `after` lengthens it.
std::vector<Window> read_transposed_windows(Call& call, const Convolution& conv) {
  std::vector<Window> windows = read_windows(call, conv.x.shape(), conv.kernel);
  const std::string_view auto_pad = read_auto_pad(call);
  const Integers extra = read_per_axis(call, "output_padding", windows.size(), 0);
  const std::optional<Integers> output_shape = call.find<Integers>("output_shape");
  PUMICE_CHECK(!output_shape || output_shape->size() == windows.size(), "output_shape needs {} entries",
               windows.size());
  for (int i = 0; i < std::ssize(windows); ++i) {
    Window& window = windows[i];
    if (output_shape || auto_pad.starts_with("SAME")) {
      const std::int64_t length = conv.x.dim(i + 2);
      const std::int64_t wanted =
          output_shape ? checked_count((*output_shape)[i], 1, "output_shape") : length * window.stride;
      const std::int64_t surplus = (length - 1) * window.stride + window.span() + extra[i] - wanted;
      window.share_padding(std::max<std::int64_t>(0, surplus), auto_pad);
      window.after += std::min<std::int64_t>(0, surplus);
    }
    window.after -= extra[i];
  }
  return windows;
}

std::int64_t end_crop(const Window& window) { return std::max<std::int64_t>(0, window.after); }
/// As much of the lengthening as our ops take.
std::int64_t output_padding_of(const Window& window) {
  return std::clamp<std::int64_t>(-window.after, 0, window.stride - 1);
}
std::int64_t overhang_of(const Window& window) { return end_crop(window) - window.after - output_padding_of(window); }

/// Along the depth, a transposed convolution is a plain one over the input spread out with zeros.
Value transposed_3d(const Convolution& conv, const Window& depth, const ConvTranspose2dOptions& options) {
  const Value spread = merge_with_next(pad_axis(unsqueeze(conv.x, 3), 3, 0, depth.stride - 1), 2);
  const Window plain{depth.size, 1, depth.dilation, depth.span() - 1 - depth.before,
                     depth.span() - depth.stride - end_crop(depth) + output_padding_of(depth)};
  const Value weight = merge_with_next(transpose(reversed(conv.weight, 2), 1, 2), 0);
  return depth_from_batch(conv_transpose2d(depth_as_channels(spread, plain), weight, conv.bias, options),
                          conv.x.dim(0));
}

Value transposed_convolution(const Convolution& conv, const std::vector<Window>& windows) {
  const Window& w = windows.back();
  if (windows.size() == 1) {
    return conv_transpose1d(conv.x, conv.weight, conv.bias,
                            {w.stride, {w.before, end_crop(w)}, w.dilation, output_padding_of(w), conv.groups});
  }
  const Window& h = windows.end()[-2];
  const ConvTranspose2dOptions options{{h.stride, w.stride},
                                       {h.before, w.before, end_crop(h), end_crop(w)},
                                       {h.dilation, w.dilation},
                                       {output_padding_of(h), output_padding_of(w)},
                                       conv.groups};
  if (windows.size() == 2) return conv_transpose2d(conv.x, conv.weight, conv.bias, options);
  return transposed_3d(conv, windows[0], options);
}

Values convert_conv_transpose(Call& call) {
  Convolution conv = read_convolution(call, float_input(call, 0), float_input(call, 1), call.optional_input(2));
  const std::vector<Window> windows = read_transposed_windows(call, conv);
  if (std::ranges::none_of(windows, overhang_of)) return {transposed_convolution(conv, windows)};
  // Entries that no tap reaches hold the bias alone.
  const Value bias = std::exchange(conv.bias, Value());
  Value y = transposed_convolution(conv, windows);
  for (int i = 0; i < std::ssize(windows); ++i) y = pad_axis(y, i + 2, 0, overhang_of(windows[i]));
  return {bias ? y + along_axis(bias, 1, y.rank()) : y};
}

}  // namespace

Value convolve(Call& call, const Value& x, const Value& weight, const Value& bias) {
  const Convolution conv = read_convolution(call, x, weight, bias);
  const std::vector<Window> windows = read_padded_windows(call, x, conv.kernel);
  const Window& w = windows.back();
  if (windows.size() == 1) {
    return conv1d(x, weight, bias, {w.stride, {w.before, w.after}, w.dilation, conv.groups});
  }
  const Window& h = windows.end()[-2];
  const Conv2dOptions options{
      {h.stride, w.stride}, {h.before, w.before, h.after, w.after}, {h.dilation, w.dilation}, conv.groups};
  if (windows.size() == 2) return conv2d(x, weight, bias, options);
  const Value y = conv2d(depth_as_channels(x, windows[0]), merge_with_next(weight, 1), bias, options);
  return depth_from_batch(y, x.dim(0));
}

Converters convolution_converters() { return {{"Conv", convert_conv}, {"ConvTranspose", convert_conv_transpose}}; }

}  // namespace pumice::onnx
