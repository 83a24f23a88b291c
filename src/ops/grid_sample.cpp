#include <pumice/signal_ops.h>

#include "ops/keys_cubic.h"
#include "ops/rules.h"

namespace pumice::ops {
namespace {

/// One of the samples that each point reads. All are [N, 1, points].
struct GridTap {
  Value index, weight, is_inside;
};

/// Where padding sends a position on an axis of `size` samples.
Value padded_position(Value position, double size, const GridSampleOptions& options) {
  if (options.padding == PadMode::constant) return position;
  const double start = options.align_corners ? 0 : -0.5, period = 2 * (options.align_corners ? size - 1 : size);
  if (options.padding == PadMode::reflect && period > 0) {
    const Value phase = remainder(abs(position - start), period);
    position = minimum(phase, period - phase) + start;
  }
  return clamp(position, 0, size - 1);
}

std::vector<GridTap> grid_taps(const Value& coordinate, std::int64_t samples, const GridSampleOptions& options) {
  const auto size = static_cast<double>(samples);
  Value position = options.align_corners ? (coordinate + 1) * ((size - 1) / 2) : (coordinate + 1) * (size / 2) - 0.5;
  const auto tap = [&](const Value& sample, const Value& weight) {
    const Value inside = clamp(sample, 0, size - 1);
    return GridTap{cast(inside, DType::i32), weight, equal(sample, inside)};
  };
  if (options.mode != ResampleMode::cubic) position = padded_position(position, size, options);
  if (options.mode == ResampleMode::nearest) return {tap(round(position), full(position.graph(), DType::f32, {}, 1))};
  const Value first = floor(position), t = position - first;
  if (options.mode == ResampleMode::linear) return {tap(first, 1 - t), tap(first + 1, t)};
  const auto padded = [&](int step) { return padded_position(first + step, size, options); };
  return {tap(padded(-1), far_cubic(t + 1, sharp_cubic)), tap(padded(0), near_cubic(t, sharp_cubic)),
          tap(padded(1), near_cubic(1 - t, sharp_cubic)), tap(padded(2), far_cubic(2 - t, sharp_cubic))};
}

/// Every pair of a tap on the axes so far and one on the next axis, which has `size` samples.
std::vector<GridTap> crossed_taps(const std::vector<GridTap>& outer, const std::vector<GridTap>& inner,
                                  std::int64_t size) {
  if (outer.empty()) return inner;
  std::vector<GridTap> taps;
  for (const GridTap& a : outer) {
    for (const GridTap& b : inner) {
      taps.push_back({a.index * size + b.index, a.weight * b.weight, logical_and(a.is_inside, b.is_inside)});
    }
  }
  return taps;
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value grid_sample(const Value& x, const Value& grid, const GridSampleOptions& options) {
  ops::check_float("grid_sample", "x", x);
  ops::check_float("grid_sample", "the grid", grid);
  const int axes = x.rank() - 2;
  PUMICE_CHECK(axes >= 1 && axes <= 3 && grid.rank() == x.rank() && grid.dim(0) == x.dim(0) && grid.dim(-1) == axes,
               "grid_sample: the grid, {}, does not fit {}", ops::describe(grid), ops::describe(x));
  PUMICE_CHECK(options.padding != PadMode::wrap, "grid_sample: the padding cannot be wrap");
  const std::int64_t cells = element_count(Shape(x.shape().begin() + 2, x.shape().end()));
  ops::check_option("grid_sample", "the number of cells in x", cells, 1);
  Shape shape = ops::without_last(grid.shape());
  const std::int64_t points = element_count(ops::with_size(shape, 0, 1));
  shape.insert(shape.begin() + 1, x.dim(1));

  const ir::KeepF32 keep(x.graph());
  const Value coordinates = transpose(reshape(ops::as_f32(grid), {x.dim(0), points, axes}), 1, 2);
  std::vector<ops::GridTap> taps;
  for (int axis = 0; axis < axes; ++axis) {
    const std::int64_t size = x.dim(2 + axis);
    taps = ops::crossed_taps(taps, ops::grid_taps(crop(coordinates, 1, axes - 1 - axis, 1), size, options), size);
  }
  const Value planes = reshape(x, {x.dim(0), x.dim(1), cells});
  Value total;
  for (const ops::GridTap& tap : taps) {
    const Value sample = gather_elements(planes, broadcast_to(tap.index, {x.dim(0), x.dim(1), points}), 2);
    const Value term = select(tap.is_inside, ops::as_f32(sample), 0) * tap.weight;
    total = total ? total + term : term;
  }
  return reshape(cast(total, x.dtype()), shape);
}

}  // namespace pumice
