#include "ops/window.h"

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

}  // namespace pumice::ops
