#include <algorithm>

#include "onnx/ops/window.h"

namespace pumice::onnx {
namespace {

/// A window whose `after` includes what ceil_mode adds, which no average counts.
struct PoolWindow : Window {
  std::int64_t ceil_padding = 0;
};
using PoolWindows = std::vector<PoolWindow>;

PoolWindows read_pool_windows(Call& call, const Value& x) {
  const bool ceil_mode = call.flag("ceil_mode") && read_auto_pad(call) == "NOTSET";
  PoolWindows windows;
  for (const Window& window : read_padded_windows(call, x, call.require<Integers>("kernel_shape"))) {
    const std::int64_t input_end = window.before + x.dim(static_cast<int>(windows.size()) + 2);
    const std::int64_t slack = input_end + window.after - window.span();
    // ceil_mode adds a last, partial window, unless that would start in the padding.
    const std::int64_t missing = (window.stride - slack % window.stride) % window.stride;
    const std::int64_t added = ceil_mode && slack + missing < input_end ? missing : 0;
    windows.push_back({window, added});
    windows.back().after += added;
  }
  return windows;
}

/// One axis at a time, which costs the sum of the kernel's sizes instead of their product.
Value pool_with(Value (*reduce)(const Value&, const Axes&, bool), Value x, const PoolWindows& windows, double filler) {
  for (int i = 0; i < std::ssize(windows); ++i) x = reduce(taps_along(x, i + 2, windows[i], filler), -1, false);
  return x;
}

Value all_taps(Value x, const PoolWindows& windows, double filler) {
  for (int i = 0; i < std::ssize(windows); ++i) x = taps_along(x, i + 2, windows[i], filler);
  return x;
}

/// Where in x the first largest entry of each window is.
Value max_positions(const Value& x, const Value& largest, const PoolWindows& windows, bool column_major) {
  constexpr double nowhere = std::numeric_limits<std::int32_t>::max();
  const Value taps = all_taps(x, windows, -infinity);
  const Value target = reshape(largest, joined(largest.shape(), Shape(windows.size(), 1)));
  const Value is_largest = logical_or(equal(taps, target), not_equal(taps, taps));
  const Value positions = all_taps(positions_in(x.graph(), x.shape()), windows, nowhere);
  Value first = min(select(is_largest, positions, nowhere), axis_range(x.rank(), taps.rank()));
  if (!column_major) return first;
  Shape flipped = x.shape();
  std::vector<int> order = axis_range(0, x.rank());
  std::reverse(flipped.begin() + 2, flipped.end());
  std::reverse(order.begin() + 2, order.end());
  return gather(reshape(transpose(positions_in(x.graph(), flipped), order), {x.type().elements()}), first);
}

Value largest_of(const Value& x, const PoolWindows& windows) {
  const auto crops = [](const Window& window) { return window.before < 0 || window.after < 0; };
  if (windows.size() != 2 || std::ranges::any_of(windows, crops)) return pool_with(max, x, windows, -infinity);
  const Window &rows = windows[0], &columns = windows[1];
  return max_pool2d(x, {rows.size, columns.size},
                    {.stride = {rows.stride, columns.stride},
                     .padding = {rows.before, columns.before, rows.after, columns.after},
                     .dilation = {rows.dilation, columns.dilation}});
}

Values convert_max_pool(Call& call) {
  const Value input = call.input(0);
  PUMICE_CHECK(!is_index(input.dtype()), "the input cannot be {}", to_string(input.dtype()));
  const Value x = is_float(input.dtype()) ? input : cast(input, DType::f32);
  const PoolWindows windows = read_pool_windows(call, x);
  const bool column_major = call.flag("storage_order");
  const Value largest = largest_of(x, windows);
  if (!call.wants_output(1)) return {cast(largest, input.dtype())};
  return {cast(largest, input.dtype()), cast(max_positions(x, largest, windows, column_major), DType::i64)};
}

/// How many taps of each window along one axis count towards its average.
Value counted_taps(const Graph& graph, std::int64_t length, PoolWindow window, bool count_padding) {
  if (count_padding) {
    length += window.before + window.after - window.ceil_padding;
    window.before = 0;
    window.after = window.ceil_padding;
  }
  return sum(taps_along(full(graph, DType::f32, {length}, 1), 0, window), -1);
}

Values convert_average_pool(Call& call) {
  const Value x = float_input(call, 0);
  const PoolWindows windows = read_pool_windows(call, x);
  const bool count_padding = call.flag("count_include_pad");
  Value counts = full(call.graph(), DType::f32, {}, 1);
  for (int axis = 2; axis < x.rank(); ++axis) {
    counts =
        counts * along_axis(counted_taps(call.graph(), x.dim(axis), windows[axis - 2], count_padding), axis, x.rank());
  }
  return {cast(pool_with(sum, cast(x, DType::f32), windows, 0) / counts, x.dtype())};
}

Values convert_lp_pool(Call& call) {
  const Value x = float_input(call, 0);
  const auto p = static_cast<double>(checked_count(call.integer("p", 2), 1, "p"));
  const Value sums = pool_with(sum, power(abs(cast(x, DType::f32)), p), read_pool_windows(call, x), 0);
  return {cast(power(sums, 1 / p), x.dtype())};
}

template <Value (*Reduce)(const Value&, const Axes&, bool)>
Values global_pool(Call& call) {
  const Value x = float_input(call, 0);
  require_rank(x, 3, "the input");
  return {Reduce(x, axis_range(2, x.rank()), true)};
}

}  // namespace

Converters pooling_converters() {
  return {{"AveragePool", convert_average_pool},
          {"GlobalAveragePool", global_pool<mean>},
          {"GlobalMaxPool", global_pool<max>},
          {"LpPool", convert_lp_pool},
          {"MaxPool", convert_max_pool}};
}

}  // namespace pumice::onnx
