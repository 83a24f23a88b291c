#include <pumice/signal_ops.h>

#include <algorithm>
#include <cmath>

#include "ops/keys_cubic.h"
#include "ops/rules.h"

namespace pumice::ops {
namespace {

double resize_weight(double distance, const Resize2dOptions& options) {
  if (options.mode == ResampleMode::linear) return std::max(0.0, 1 - distance);
  const double a = options.antialias ? antialiasing_cubic : sharp_cubic;
  return distance <= 1 ? near_cubic(distance, a) : distance < 2 ? far_cubic(distance, a) : 0;
}

/// Each output is a weighted sum of gathered samples. Past the ends, antialiasing drops taps, and the rest repeat the
/// edge.
Value filtered_along(const Value& x, int axis, std::int64_t length, const Resize2dOptions& options) {
  const auto from = static_cast<double>(x.dim(axis)), to = static_cast<double>(length);
  const double scale = !options.align_corners ? from / to : length > 1 ? (from - 1) / (to - 1) : 0;
  const double stretch = options.antialias ? std::max(scale, 1.0) : 1;
  const double offset = options.align_corners && !options.antialias ? 0 : (scale - 1) / 2;
  const auto reach = static_cast<std::int64_t>(std::ceil((options.mode == ResampleMode::linear ? 1 : 2) * stretch));
  Shape table{2 * reach, length};
  std::vector<std::int32_t> indices(element_count(table));
  std::vector<float> weights(indices.size());
  for (std::int64_t j = 0; j < length; ++j) {
    const double position = static_cast<double>(j) * scale + offset;
    float total = 0;
    for (std::int64_t tap = 0; tap < table[0]; ++tap) {
      const double sample = std::floor(position) + static_cast<double>(tap + 1 - reach);
      const double inside = std::clamp(sample, 0.0, from - 1);
      const bool is_dropped = options.antialias && inside != sample;
      indices[tap * length + j] = static_cast<std::int32_t>(inside);
      total += weights[tap * length + j] =
          is_dropped ? 0 : static_cast<float>(resize_weight(std::abs(sample - position) / stretch, options));
    }
    for (std::int64_t tap = 0; tap < table[0] && total != 0; ++tap) weights[tap * length + j] /= total;
  }
  Graph graph = x.graph();
  const Value taps = gather(x, graph.constant(Tensor(table, indices)), axis);
  table.resize(x.rank() - axis + 1, 1);
  return sum(taps * graph.constant(Tensor(table, weights)), axis);
}

Value resized_along(const Value& x, int axis, std::int64_t length, const Resize2dOptions& options) {
  check_option("resize2d", "a size of x", x.dim(axis), 1);
  check_option("resize2d", "a new size", length, 1);
  if (length == x.dim(axis)) return x;
  if (options.mode == ResampleMode::cubic || options.antialias) return filtered_along(as_f32(x), axis, length, options);
  const Interpolation mode = options.mode == ResampleMode::linear ? Interpolation::linear : Interpolation::nearest;
  return transpose(interpolate1d(transpose(x, axis, -1), length, {mode, options.align_corners}), axis, -1);
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value resize2d(const Value& x, Size2d size, const Resize2dOptions& options) {
  ops::check_float("resize2d", "x", x);
  ops::check_min_rank("resize2d", "x", x, 2);
  PUMICE_CHECK(options.mode != ResampleMode::nearest || !(options.align_corners || options.antialias),
               "resize2d: nearest takes neither align_corners nor antialias");
  const Value rows = ops::resized_along(x, x.rank() - 2, size.height, options);
  return cast(ops::resized_along(rows, x.rank() - 1, size.width, options), x.dtype());
}

}  // namespace pumice
