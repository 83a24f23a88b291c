#include "ops/window.h"

#include <algorithm>

#include "core/arithmetic.h"

namespace pumice::ops {

Attributes window_attributes(const std::vector<Window>& windows) {
  Integers stride, dilation, padding;
  for (const Window& window : windows) {
    stride.push_back(window.stride);
    dilation.push_back(window.dilation);
    padding.push_back(window.before);
  }
  for (const Window& window : windows) padding.push_back(window.after);
  return Attributes()
      .set_integers("stride", stride)
      .set_integers("padding", padding)
      .set_integers("dilation", dilation);
}

std::vector<Window> checked_windows(const char* op, const Attributes& attributes, std::size_t axes) {
  const Integers& stride = checked_list(op, attributes, "stride", axes);
  const Integers& dilation = checked_list(op, attributes, "dilation", axes);
  const Integers& padding = checked_list(op, attributes, "padding", 2 * axes);
  for (const std::int64_t count : padding) check_option(op, "padding", count, 0);
  std::vector<Window> windows;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    check_option(op, "stride", stride[axis], 1);
    check_option(op, "dilation", dilation[axis], 1);
    windows.push_back({stride[axis], dilation[axis], padding[axis], padding[axes + axis]});
  }
  return windows;
}

std::int64_t checked_positions(const char* op, const Value& x, int axis, std::int64_t taps, const Window& window,
                               bool ceil_mode) {
  const std::int64_t extent = checked_extent(op, taps, window.dilation);
  const std::int64_t padded = window.before + x.dim(axis) + window.after;
  const std::int64_t room = padded - extent + (ceil_mode ? window.stride - 1 : 0);
  PUMICE_CHECK(room >= 0, "{}: the kernel spans {} entries, but axis {} of {} has {} with its padding", op, extent,
               axis, describe(x), padded);
  const std::int64_t last = room / window.stride;
  return ceil_mode && last > 0 && last * window.stride >= padded - window.after ? last : last + 1;
}

void check_convolution_operands(const char* op, const Values& inputs, const Attributes& attributes, int axes) {
  check_operand_count(op, inputs, 2, 3);
  const Value &x = inputs[0], &weight = inputs[1];
  check_float(op, "x", x);
  check_rank(op, "x", x, axes + 2, axes == 1 ? "[N, C, L]" : "[N, C, H, W]");
  check_rank(op, "the weight", weight, axes + 2, axes == 1 ? "of rank 3" : "of rank 4");
  check_same_dtype(op, x, weight);
  check_option(op, "groups", attributes.integer("groups"), 1);
  PUMICE_CHECK(weight.dim(2) > 0 && weight.dim(-1) > 0, "{}: the weight {} has no taps", op, describe(weight));
}

Attributes with_unit_height(const char* op, const Attributes& attributes) {
  return window_attributes({Window{}, checked_windows(op, attributes, 1)[0]})
      .set_integer("groups", attributes.integer("groups"));
}

Value among_zeros(const Value& x, int axis, std::int64_t start, std::int64_t size) {
  const Value kept = slice(x, axis, std::max<std::int64_t>(-start, 0), std::max<std::int64_t>(size - start, 0));
  const std::int64_t before = std::clamp<std::int64_t>(start, 0, size);
  const Integers none(x.rank(), 0);
  return pad(kept, with_size(none, axis, before), with_size(none, axis, size - before - kept.dim(axis)));
}

Value dilated(const Value& x, int axis, std::int64_t step) {
  if (step == 1) return x;
  const Value cells = among_zeros(unsqueeze(x, axis + 1), axis + 1, 0, step);
  return crop(reshape(cells, with_size(x.shape(), axis, x.dim(axis) * step)), axis, 0, (x.dim(axis) - 1) * step + 1);
}

Value overlap_add(const Value& windows, int axis, const Window& window, std::int64_t size) {
  // Cut each window into cells of one stride, so that cell j of window i lands on cell i + j.
  const int last = windows.rank() - 1;
  const Value taps = transpose(dilated(windows, last, window.dilation), axis, last - 1);
  const std::int64_t stride = window.stride, cells = ceil_div(taps.dim(last), stride);
  Shape shape = without_last(without_last(taps.shape()));
  const std::int64_t lines = element_count(shape);
  Value grid = reshape(among_zeros(taps, last, 0, cells * stride), {lines, -1, cells, stride});
  if (grid.dim(1) > cells) grid = transpose(grid, 1, 2);

  // Rows that are read back one cell shorter than they were written each start one cell later.
  const std::int64_t rows = grid.dim(1), length = rows + grid.dim(2) - 1;
  if (rows > 1) {
    const Value written = reshape(among_zeros(grid, 2, 0, length + 1), {lines, -1, stride});
    grid = sum(reshape(crop(written, 1, 0, rows * length), {lines, rows, length, stride}), 1);
  }
  shape.push_back(length * stride);
  return transpose(among_zeros(reshape(grid, shape), last - 1, -window.before, size), axis, last - 1);
}

}  // namespace pumice::ops
