// Input i reaches position u = i stride + k dilation of the uncropped output through tap k. Write u as
// cell * stride + phase: each phase is then an ordinary convolution over the cells, with the taps that land on it.

#include <algorithm>
#include <numeric>

#include "core/arithmetic.h"
#include "ops/window.h"

namespace pumice::ops {
namespace {

template <int axes>
TensorType conv_transpose_type(const Values& inputs, const Attributes& attributes) {
  const char* op = axes == 1 ? "conv_transpose1d" : "conv_transpose2d";
  check_convolution_operands(op, inputs, attributes, axes);
  const Value &x = inputs[0], &weight = inputs[1];
  const std::int64_t groups = attributes.integer("groups");
  PUMICE_CHECK(x.dim(1) == weight.dim(0) && x.dim(1) % groups == 0,
               "{}: the channels of x {} and the weight {} do not agree for groups = {}", op, describe(x),
               describe(weight), groups);
  TensorType result{x.dtype(), {x.dim(0), element_count({groups, weight.dim(1)})}};
  if (inputs.size() == 3) check_type(op, "the bias", inputs[2], {x.dtype(), {result.shape[1]}});
  const std::vector<Window> windows = checked_windows(op, attributes, axes);
  for (int i = 0; i < axes; ++i) {
    const Window& window = windows[i];
    const std::int64_t extra = checked_list(op, attributes, "output_padding", axes)[i];
    check_option(op, "output_padding", extra, 0);
    PUMICE_CHECK(extra < std::max(window.stride, window.dilation),
                 "{}: output_padding {} must be below the stride, {}, or the dilation, {}", op, extra, window.stride,
                 window.dilation);
    PUMICE_CHECK(x.dim(2 + i) > 0, "{}: axis {} of x {} is empty", op, 2 + i, describe(x));
    const std::int64_t uncropped = checked_extent(op, x.dim(2 + i), window.stride) +
                                   checked_extent(op, weight.dim(2 + i), window.dilation) - 1 + extra;
    PUMICE_CHECK(uncropped > window.before + window.after,
                 "{}: padding {} and {} leaves none of the {} outputs of x {} and the weight {}", op, window.before,
                 window.after, uncropped, describe(x), describe(weight));
    result.shape.push_back(uncropped - window.before - window.after);
  }
  return result;
}

/// Consecutive phases that one convolution computes. Phase p of the run has the taps first_tap + p + j tap_step for
/// j below `taps`, and tap j reads input cell - lag - j dilation.
struct PhaseRun {
  std::int64_t phases = 1;
  std::int64_t taps = 0;  ///< 0 for phases that no tap reaches.
  std::int64_t first_tap = 0;
  std::int64_t lag = 0;
};

/// One axis of the output, as `cells` times `period` phases, of which `length` are kept from `start` on.
struct PhasedAxis {
  std::int64_t first_cell, cells, period, start, length;
  std::int64_t tap_step, dilation;
  std::vector<PhaseRun> runs = {};
};

std::vector<PhaseRun> phase_runs(const Window& window, std::int64_t taps, const PhasedAxis& axis) {
  const auto phase_of = [&](std::int64_t tap) { return tap * window.dilation % window.stride; };
  Integers first_taps(std::min(taps, axis.tap_step));
  std::iota(first_taps.begin(), first_taps.end(), 0);
  std::ranges::sort(first_taps, {}, phase_of);

  std::vector<PhaseRun> runs;
  std::int64_t next_phase = 0;
  for (const std::int64_t tap : first_taps) {
    if (phase_of(tap) >= axis.period) break;
    if (phase_of(tap) > next_phase) runs.push_back({.phases = phase_of(tap) - next_phase});
    next_phase = phase_of(tap) + 1;
    const PhaseRun run{1, ceil_div(taps - tap, axis.tap_step), tap, tap * window.dilation / window.stride};
    // Neighbouring phases share a lag only at dilation 1, where their taps are neighbours too.
    if (!runs.empty() && runs.back().taps == run.taps && runs.back().lag == run.lag) {
      ++runs.back().phases;
    } else {
      runs.push_back(run);
    }
  }
  if (next_phase < axis.period) runs.push_back({.phases = axis.period - next_phase});
  return runs;
}

PhasedAxis phased_axis(const Window& window, std::int64_t taps, std::int64_t length) {
  const std::int64_t common = std::gcd(window.stride, window.dilation);
  const std::int64_t end = window.before + length;
  const std::int64_t first_cell = window.before / window.stride;
  PhasedAxis axis{.first_cell = first_cell,
                  .cells = ceil_div(end, window.stride) - first_cell,
                  .period = std::min(window.stride, end),
                  .start = window.before % window.stride,
                  .length = length,
                  .tap_step = window.stride / common,
                  .dilation = window.dilation / common};
  axis.runs = phase_runs(window, taps, axis);
  return axis;
}

/// The padding, negative to crop, with which a run's convolution over `size` inputs gives the axis's cells.
Padding1d run_padding(const PhasedAxis& axis, const PhaseRun& run, std::int64_t size) {
  return {run.lag + (run.taps - 1) * axis.dilation - axis.first_cell, axis.first_cell + axis.cells - run.lag - size};
}

/// Leaves the run's phases on `kernel_axis`, and puts its taps, in the order of their inputs, on a new last axis.
Value run_taps(const Value& weight, int kernel_axis, const PhasedAxis& axis, const PhaseRun& run) {
  const Value used = crop(weight, kernel_axis, run.first_tap, run.phases + (run.taps - 1) * axis.tap_step);
  return slice(unfold(used, kernel_axis, run.taps, 1, axis.tap_step), -1, -1, -run.taps - 1, -1);
}

class PhaseConvolutions {
 public:
  PhaseConvolutions(const Values& inputs, const Attributes& attributes, const Shape& result)
      : x_(inputs[0]), weight_(inputs[1]), bias_(optional_operand(inputs, 2)), groups_(attributes.integer("groups")) {
    const std::vector<Window> windows = checked_windows("conv_transpose2d", attributes, 2);
    rows_ = phased_axis(windows[0], weight_.dim(2), result[2]);
    columns_ = phased_axis(windows[1], weight_.dim(3), result[3]);
  }

  Value interleaved() const {
    Values bands;
    for (const PhaseRun& row : rows_.runs) {
      Values blocks;
      for (const PhaseRun& column : columns_.runs) blocks.push_back(block(row, column));
      bands.push_back(concat(blocks, 5));
    }
    const Shape whole{x_.dim(0), groups_ * weight_.dim(1), rows_.cells * rows_.period,
                      columns_.cells * columns_.period};
    const Value uncropped = reshape(concat(bands, 3), whole);
    return crop(crop(uncropped, 2, rows_.start, rows_.length), 3, columns_.start, columns_.length);
  }

 private:
  /// [N, C_out, row cell, row phase, column cell, column phase]
  Value block(const PhaseRun& row, const PhaseRun& column) const {
    const std::int64_t batch = x_.dim(0), width = weight_.dim(1);
    const Shape shape{batch, groups_ * width, rows_.cells, row.phases, columns_.cells, column.phases};
    const Value sums = convolved(row, column);
    if (!sums) return bias_ ? broadcast_to(along_axis(bias_, 1, 6), shape) : full(x_.graph(), x_.dtype(), shape, 0);
    const Value phased = reshape(sums, {batch, groups_, row.phases, column.phases, width, rows_.cells, columns_.cells});
    return reshape(transpose(phased, {0, 1, 4, 5, 2, 6, 3}), shape);
  }

  /// Its channels are [group][phase][channel]. Empty where no tap meets an input.
  Value convolved(const PhaseRun& row, const PhaseRun& column) const {
    if (row.taps == 0 || column.taps == 0) return {};
    const Padding1d vertical = run_padding(rows_, row, x_.dim(2));
    const Padding1d horizontal = run_padding(columns_, column, x_.dim(3));
    const auto positive = [](std::int64_t count) { return std::max<std::int64_t>(count, 0); };
    const auto cropped = [&](const Value& x, int axis, Padding1d padding) {
      return slice(x, axis, positive(-padding.left), positive(x.dim(axis) - positive(-padding.right)));
    };
    const Value x = cropped(cropped(x_, 2, vertical), 3, horizontal);
    if (x.type().elements() == 0) return {};
    const Padding2d padding{positive(vertical.left), positive(horizontal.left), positive(vertical.right),
                            positive(horizontal.right)};
    return conv2d(x, sub_filters(row, column), tiled_bias(row.phases * column.phases),
                  {.padding = padding, .dilation = {rows_.dilation, columns_.dilation}, .groups = groups_});
  }

  Value sub_filters(const PhaseRun& row, const PhaseRun& column) const {
    const std::int64_t depth = weight_.dim(0) / groups_;
    const Value taps = run_taps(run_taps(weight_, 2, rows_, row), 3, columns_, column);
    const Value grouped =
        reshape(taps, {groups_, depth, weight_.dim(1), row.phases, column.phases, row.taps, column.taps});
    return reshape(transpose(grouped, {0, 3, 4, 2, 1, 5, 6}), {-1, depth, row.taps, column.taps});
  }

  Value tiled_bias(std::int64_t phases) const {
    if (!bias_) return {};
    return reshape(broadcast_to(reshape(bias_, {groups_, 1, -1}), {groups_, phases, weight_.dim(1)}), {-1});
  }

  Value x_, weight_, bias_;
  std::int64_t groups_;
  PhasedAxis rows_{}, columns_{};
};

Values decompose_conv_transpose2d(const Values& inputs, const Attributes& attributes, const Types& results) {
  return {PhaseConvolutions(inputs, attributes, results[0].shape).interleaved()};
}

Values conv_transpose2d_gradient(const Node& node, const Value& dy) {
  const Value x = node.input(0), weight = node.input(1);
  if (x.type().elements() == 0) return {{}, {}, sum(dy, {0, 2, 3})};
  const std::vector<Window> windows = checked_windows("conv_transpose2d", node.attributes(), 2);
  const Window &rows = windows[0], &columns = windows[1];
  const Value dx = conv2d(dy, weight,
                          {.stride = {rows.stride, columns.stride},
                           .padding = {rows.before, columns.before, rows.after, columns.after},
                           .dilation = {rows.dilation, columns.dilation},
                           .groups = node.attributes().integer("groups")});
  // An output_padding of a whole stride or more gives dy more windows than x has entries.
  return {crop(crop(dx, 2, 0, x.dim(2)), 3, 0, x.dim(3)), filter_gradient(dy, x, weight.shape(), node.attributes()),
          sum(dy, {0, 2, 3})};
}

constexpr ir::OpDef conv_transpose2d_op{.op = ir::Op::other,
                                        .name = "conv_transpose2d",
                                        .check = check_by<conv_transpose_type<2>>,
                                        .decompose = decompose_conv_transpose2d,
                                        .gradient = conv_transpose2d_gradient};

Values decompose_conv_transpose1d(const Values& inputs, const Attributes& attributes, const Types& /*results*/) {
  const Values operands =
      with_optional({unsqueeze(inputs[0], 2), unsqueeze(inputs[1], 2)}, optional_operand(inputs, 2));
  Attributes lifted = with_unit_height("conv_transpose1d", attributes);
  lifted.set_integers("output_padding", {0, attributes.integers("output_padding")[0]});
  return {squeeze(emit(conv_transpose2d_op, operands, lifted, conv_transpose_type<2>), 2)};
}

constexpr ir::OpDef conv_transpose1d_op{ir::Op::other, "conv_transpose1d", check_by<conv_transpose_type<1>>,
                                        decompose_conv_transpose1d, ir::Half::always};

template <class Options>
Attributes conv_transpose_attributes(const Options& options, const Integers& output_padding) {
  return window_attributes(windows_from(options.stride, options.dilation, options.padding))
      .set_integer("groups", options.groups)
      .set_integers("output_padding", output_padding);
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value conv_transpose1d(const Value& x, const Value& weight, const Value& bias, const ConvTranspose1dOptions& options) {
  return ops::emit(ops::conv_transpose1d_op, ops::with_optional({x, weight}, bias),
                   ops::conv_transpose_attributes(options, {options.output_padding}), ops::conv_transpose_type<1>);
}

Value conv_transpose2d(const Value& x, const Value& weight, const Value& bias, const ConvTranspose2dOptions& options) {
  const Size2d extra = options.output_padding;
  return ops::emit(ops::conv_transpose2d_op, ops::with_optional({x, weight}, bias),
                   ops::conv_transpose_attributes(options, {extra.height, extra.width}), ops::conv_transpose_type<2>);
}

}  // namespace pumice
