// Ops that read an image at positions that the data gives.

#include <pumice/signal_ops.h>

#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

/// The grid's coordinates are x, y and perhaps z, so they take the image's axes from the last.
Values convert_affine_grid(Call& call) {
  const Value theta = float_input(call, 0);
  const Integers size = call.known_integers(1);
  const std::int64_t count = std::ssize(size) - 2;
  PUMICE_CHECK((count == 2 || count == 3) && theta.shape() == Shape({size[0], count, count + 1}),
               "theta {} does not fit a size of {}", to_string(theta.shape()), to_string(size));
  const bool aligned = call.flag("align_corners");
  const ir::KeepF32 keep(call.graph());
  const auto column = [&](std::int64_t index) {
    return reshape(crop(cast(theta, DType::f32), 2, index, 1), joined(joined({size[0]}, Shape(count, 1)), {count}));
  };
  Value grid = column(count);
  for (int axis = 1; axis <= count; ++axis) {
    std::vector<float> positions(table_size({checked_count(size[axis + 1], 1, "a size")}), -1);
    const auto length = static_cast<double>(positions.size());
    for (std::size_t i = 0; i < positions.size() && (length > 1 || !aligned); ++i) {
      positions[i] = static_cast<float>((2 * static_cast<double>(i) + 1 - length) / (aligned ? length - 1 : length));
    }
    const Value coordinate = call.constant(Tensor({std::ssize(positions)}, positions));
    grid = grid + along_axis(coordinate, axis, grid.rank()) * column(count - axis);
  }
  return {cast(grid, theta.dtype())};
}

Values convert_grid_sample(Call& call) {
  const std::string_view mode = call.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  const std::string_view padding = call.choice("padding_mode", {"zeros", "border", "reflection"});
  const GridSampleOptions options{.mode = mode == "nearest"         ? ResampleMode::nearest
                                          : mode.ends_with("cubic") ? ResampleMode::cubic
                                                                    : ResampleMode::linear,
                                  .padding = padding == "zeros"    ? PadMode::constant
                                             : padding == "border" ? PadMode::edge
                                                                   : PadMode::reflect,
                                  .align_corners = call.flag("align_corners")};
  return {grid_sample(float_input(call, 0), float_input(call, 1), options)};
}

/// The samples of each region along one axis, as [regions, bins, samples in a bin].
struct RoiSamples {
  Value count;  ///< [regions, 1, 1]. A region may have fewer samples than the axis holds.
  Value is_used;
  Value index[2];  ///< The neighbours on either side.
  Value weight[2];
};

RoiSamples roi_samples(Call& call, int axis, std::int64_t length, std::int64_t bins) {
  const bool half_pixel = call.opset() >= 16 && call.choice("coordinate_transformation_mode",
                                                            {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const auto edge = [&](int index) {
    const Value column = unsqueeze(crop(cast(float_input(call, 1), DType::f32), 1, index, 1), 2);
    return column * call.real("spatial_scale", 1) - (half_pixel ? 0.5 : 0);
  };
  const Value start = edge(axis), extent = edge(axis + 2) - start;
  const Value bin = (half_pixel ? extent : maximum(extent, 1)) / bins;
  std::int64_t most = checked_count(call.integer("sampling_ratio", 0), 0, "sampling_ratio");
  RoiSamples samples{most > 0 ? full(call.graph(), DType::f32, bin.shape(), most) : maximum(ceil(bin), 0), {}, {}, {}};
  if (most == 0) most = call.fold(cast(maximum(max(samples.count), 1), DType::i32)).to_vector<std::int64_t>()[0];
  table_size({bin.dim(0), bins, most});
  const Value sample = iota(call.graph(), DType::f32, most);
  const Value position = start + unsqueeze(iota(call.graph(), DType::f32, bins), 1) * bin +
                         (sample + 0.5) * bin / maximum(samples.count, 1);
  samples.is_used = broadcast_to(less(sample, samples.count), position.shape());
  const Value counts =
      logical_and(samples.is_used, logical_and(greater_equal(position, -1), less_equal(position, length)));
  const Value inside = clamp(position, 0, length - 1), low = floor(inside);
  samples.index[0] = cast(low, DType::i32);
  samples.index[1] = minimum(samples.index[0] + 1, length - 1);
  samples.weight[0] = select(counts, 1 - (inside - low), 0);
  samples.weight[1] = select(counts, inside - low, 0);
  return samples;
}

Values convert_roi_align(Call& call) {
  const Value image = float_input(call, 0), regions = call.input(1), batch = cast(call.input(2), DType::i32);
  PUMICE_CHECK(image.rank() == 4 && batch.rank() == 1 && regions.shape() == Shape({batch.dim(0), 4}),
               "regions {} with indices {} do not fit {}", to_string(regions.shape()), to_string(batch.shape()),
               to_string(image.shape()));
  const std::int64_t height = checked_count(call.integer("output_height", 1), 1, "output_height");
  const std::int64_t width = checked_count(call.integer("output_width", 1), 1, "output_width");
  const bool averages = call.choice("mode", {"avg", "max"}) == "avg";
  if (batch.dim(0) == 0) {
    for (const char* name : {"coordinate_transformation_mode", "sampling_ratio", "spatial_scale"}) call.ignore(name);
    return {call.constant(Tensor(image.dtype(), {0, image.dim(1), height, width}))};
  }
  const ir::KeepF32 keep(call.graph());
  const RoiSamples y = roi_samples(call, 1, image.dim(2), height), x = roi_samples(call, 0, image.dim(3), width);
  // [regions, height, width, samples down, samples across], and then the channels.
  const auto down = [](const Value& v) { return unsqueeze(unsqueeze(v, 2), 4); };
  const auto across = [](const Value& v) { return unsqueeze(unsqueeze(v, 1), 3); };
  const Value pixels = flattened(move_axis(image, 1, 3), 3);
  checked_count(pixels.dim(0), 1, "the number of pixels");
  const Value first_row = along_axis(batch, 0, 5) * image.dim(2);
  Value samples;
  for (int corner = 0; corner < 4; ++corner) {
    const Value index = (first_row + down(y.index[corner / 2])) * image.dim(3) + across(x.index[corner % 2]);
    const Value weight = down(y.weight[corner / 2]) * across(x.weight[corner % 2]);
    const Value term = cast(gather(pixels, index), DType::f32) * unsqueeze(weight, 5);
    // ONNX's maximum is over the weighted neighbours, not over their sums.
    samples = !samples ? term : averages ? samples + term : maximum(samples, term);
  }
  const Value count = unsqueeze(y.count * x.count, 3);
  const Value is_used = unsqueeze(logical_and(down(y.is_used), across(x.is_used)), 5);
  const Value pooled = averages ? sum(samples, {3, 4}) / count : max(select(is_used, samples, -infinity), {3, 4});
  return {cast(move_axis(select(equal(count, 0), 0, pooled), 3, 1), image.dtype())};
}

}  // namespace

Converters sampling_converters() {
  return {{"AffineGrid", convert_affine_grid}, {"GridSample", convert_grid_sample}, {"RoiAlign", convert_roi_align}};
}

}  // namespace pumice::onnx
