// A pool is separable, so each axis is padded, unfolded and reduced in turn.

#include <algorithm>

#include "core/arithmetic.h"
#include "ops/window.h"

namespace pumice::ops {
namespace {

enum class Pooling { max, average };

constexpr const char* pool_name(Pooling pooling, int axes) {
  if (pooling == Pooling::max) return axes == 1 ? "max_pool1d" : "max_pool2d";
  return axes == 1 ? "avg_pool1d" : "avg_pool2d";
}

template <Pooling pooling, int axes>
TensorType pool_type(const Values& inputs, const Attributes& attributes) {
  const char* op = pool_name(pooling, axes);
  check_operand_count(op, inputs, 1, 1);
  const Value& x = inputs[0];
  check_min_rank(op, "x", x, axes);
  if (pooling == Pooling::average) check_float(op, "x", x);
  const Integers& kernel = checked_list(op, attributes, "kernel", axes);
  for (const std::int64_t taps : kernel) check_option(op, "the kernel", taps, 1);
  const std::vector<Window> windows = checked_windows(op, attributes, axes);
  TensorType result = x.type();
  for (int i = 0; i < axes; ++i) {
    const int axis = x.rank() - axes + i;
    result.shape[axis] = checked_positions(op, x, axis, kernel[i], windows[i], attributes.integer("ceil_mode") != 0);
  }
  return result;
}

/// One pooled axis.
struct PoolAxis {
  int axis;
  std::int64_t taps, positions;
  Window window;
};

Value pool_windows(const Value& x, const PoolAxis& pool, double padding_value) {
  const Window& window = pool.window;
  const std::int64_t reach = (pool.positions - 1) * window.stride + (pool.taps - 1) * window.dilation + 1;
  const Integers none(x.rank(), 0);
  const std::int64_t after = std::max<std::int64_t>(reach - window.before - x.dim(pool.axis), 0);
  const Value padded =
      pad(x, with_size(none, pool.axis, window.before), with_size(none, pool.axis, after), {.value = padding_value});
  return unfold(padded, pool.axis, pool.taps, window.stride, window.dilation);
}

/// How many taps of each window fall on entries `first` to `end` - 1 of the padded axis.
Operand tap_counts(const Value& x, const PoolAxis& pool, std::int64_t first, std::int64_t end) {
  const auto count_at = [&](std::int64_t position) {
    const auto taps_below = [&](std::int64_t limit) {
      const std::int64_t distance = std::max<std::int64_t>(limit - position * pool.window.stride, 0);
      return std::min(pool.taps, ceil_div(distance, pool.window.dilation));
    };
    return taps_below(end) - taps_below(first);
  };
  if (count_at(0) == pool.taps && count_at(pool.positions - 1) == pool.taps) return static_cast<double>(pool.taps);
  Tensor counts(DType::f32, {pool.positions});
  std::int64_t position = 0;
  for (float& count : counts.mutable_values<float>()) count = static_cast<float>(count_at(position++));
  return along_axis(x.graph().constant(counts), pool.axis, x.rank());
}

Value average_along(const Value& x, const PoolAxis& pool, bool count_include_pad) {
  const std::int64_t end = pool.window.before + x.dim(pool.axis);
  const Value sums = sum(pool_windows(x, pool, 0), -1);
  return sums / (count_include_pad ? tap_counts(x, pool, 0, end + pool.window.after)
                                   : tap_counts(x, pool, pool.window.before, end));
}

template <Pooling pooling, int axes>
Values decompose_pool(const Values& inputs, const Attributes& attributes, const Types& results) {
  const std::vector<Window> windows = checked_windows(pool_name(pooling, axes), attributes, axes);
  Value x = pooling == Pooling::average ? as_f32(inputs[0]) : inputs[0];
  for (int i = 0; i < axes; ++i) {
    const int axis = x.rank() - axes + i;
    const PoolAxis pool{axis, attributes.integers("kernel")[i], results[0].shape[axis], windows[i]};
    x = pooling == Pooling::max ? max(pool_windows(x, pool, lowest_of(x.dtype())), -1)
                                : average_along(x, pool, attributes.integer("count_include_pad") != 0);
  }
  return {cast(x, results[0].dtype)};
}

/// All of dy goes to the first largest entry of a window, as in PyTorch, so rows are pooled before columns.
Value max_pool_gradient(const Node& node, const Value& x, const Value& dy, int i) {
  if (i < 0) return dy;
  const Integers& kernel = node.attributes().integers("kernel");
  const int axis = x.rank() - static_cast<int>(kernel.size()) + i;
  const PoolAxis pool{axis, kernel[i], dy.dim(axis), checked_windows("max_pool", node.attributes(), kernel.size())[i]};
  const Value windows = pool_windows(x, pool, lowest_of(x.dtype()));
  const Value is_first = equal(iota(x.graph(), DType::i32, pool.taps), argmax(windows, -1, true));
  const Value d_largest = max_pool_gradient(node, max(windows, -1), dy, i - 1);
  return overlap_add(select(is_first, unsqueeze(d_largest, -1), 0), axis, pool.window, x.dim(axis));
}

template <Pooling pooling, int axes, class Options>
Value emit_pool(const Value& x, const Integers& kernel, const Options& options) {
  constexpr decltype(ir::OpDef::gradient) of_max = [](const Node& node, const Value& dy) -> Values {
    return {max_pool_gradient(node, node.input(0), dy, axes - 1)};
  };
  static constexpr ir::OpDef definition{.op = ir::Op::other,
                                        .name = pool_name(pooling, axes),
                                        .check = check_by<pool_type<pooling, axes>>,
                                        .decompose = decompose_pool<pooling, axes>,
                                        .half = pooling == Pooling::max ? ir::Half::follows : ir::Half::never,
                                        .gradient = pooling == Pooling::max ? of_max : nullptr};
  std::vector<Window> windows = windows_from(options.stride, options.dilation, options.padding);
  for (int i = 0; i < axes; ++i) {
    if (windows[i].stride == 0) windows[i].stride = kernel[i];
  }
  Attributes attributes = window_attributes(windows);
  attributes.set_integers("kernel", kernel).set_integer("ceil_mode", options.ceil_mode);
  if (pooling == Pooling::average) attributes.set_integer("count_include_pad", options.count_include_pad);
  return emit(definition, {x}, attributes, pool_type<pooling, axes>);
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value max_pool1d(const Value& x, std::int64_t kernel, const Pool1dOptions& options) {
  return ops::emit_pool<ops::Pooling::max, 1>(x, {kernel}, options);
}

Value avg_pool1d(const Value& x, std::int64_t kernel, const Pool1dOptions& options) {
  return ops::emit_pool<ops::Pooling::average, 1>(x, {kernel}, options);
}

Value max_pool2d(const Value& x, Size2d kernel, const Pool2dOptions& options) {
  return ops::emit_pool<ops::Pooling::max, 2>(x, {kernel.height, kernel.width}, options);
}

Value avg_pool2d(const Value& x, Size2d kernel, const Pool2dOptions& options) {
  return ops::emit_pool<ops::Pooling::average, 2>(x, {kernel.height, kernel.width}, options);
}

}  // namespace pumice
