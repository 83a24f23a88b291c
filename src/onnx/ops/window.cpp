#include "onnx/ops/window.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace pumice::onnx {

void Window::share_padding(std::int64_t total, std::string_view auto_pad) {
  before = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
  after = total - before;
}

std::string_view read_auto_pad(Call& call) {
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
}

Integers read_per_axis(Call& call, const char* name, std::size_t count, std::int64_t least) {
  Integers list = call.find<Integers>(name).value_or(Integers(count, least));
  PUMICE_CHECK(list.size() == count, "{} needs {} entries, but it has {}", name, count, list.size());
  for (const std::int64_t entry : list) checked_count(entry, least, name);
  return list;
}

std::vector<Window> read_windows(Call& call, const Shape& image, const Shape& kernel) {
  const std::size_t count = kernel.size();
  PUMICE_CHECK(count > 0 && image.size() == count + 2, "a kernel of {} does not fit {}", to_string(kernel),
               to_string(image));
  const Integers strides = read_per_axis(call, "strides", count, 1);
  const Integers dilations = read_per_axis(call, "dilations", count, 1);
  const Integers pads = read_per_axis(call, "pads", 2 * count, 0);
  PUMICE_CHECK(read_auto_pad(call) == "NOTSET" || std::ranges::max(pads) == 0, "pads and auto_pad are both set");
  std::vector<Window> windows;
  for (std::size_t i = 0; i < count; ++i) {
    checked_count(image[i + 2], 0, "a spatial size");
    windows.push_back(
        {checked_count(kernel[i], 1, "a kernel's size"), strides[i], dilations[i], pads[i], pads[count + i]});
    checked_count(windows.back().span(), 1, "a dilated kernel's size");
  }
  return windows;
}

std::vector<Window> read_padded_windows(Call& call, const Value& x, const Shape& kernel) {
  std::vector<Window> windows = read_windows(call, x.shape(), kernel);
  const std::string_view auto_pad = read_auto_pad(call);
  if (!auto_pad.starts_with("SAME")) return windows;
  int axis = 2;
  for (Window& window : windows) {
    const std::int64_t length = x.dim(axis++);
    const std::int64_t reach = (ceil_div(length, window.stride) - 1) * window.stride + window.span();
    window.share_padding(std::max<std::int64_t>(0, reach - length), auto_pad);
  }
  return windows;
}

Value pad_axis(const Value& x, int axis, std::int64_t before, std::int64_t after, double filler) {
  if (before == 0 && after == 0) return x;
  Integers befores(x.rank() - axis);
  Integers afters(x.rank() - axis);
  befores[0] = before;
  afters[0] = after;
  return pad(x, befores, afters, {.value = filler});
}

Value taps_along(const Value& x, int axis, const Window& window, double filler) {
  return unfold(pad_axis(x, axis, window.before, window.after, filler), axis, window.size, window.stride,
                window.dilation);
}

}  // namespace pumice::onnx
