#include <algorithm>
#include <cmath>

#include "onnx/ops/common.h"
#include "ops/keys_cubic.h"

namespace pumice::onnx {
namespace {

struct ResizeMode {
  std::string_view filter;
  std::string_view mapping;
  std::string_view rounding;
  double cubic_a;
  bool exclude_outside;
  bool antialias;
  double extrapolation;

  bool crops() const { return mapping == "tf_crop_and_resize"; }
};

/// What happens to one axis.
struct ResizedAxis {
  int axis;
  std::int64_t from;
  std::int64_t to;
  /// The length that the scale asks for, before it is rounded to `to`.
  double ideal;
  double roi_start = 0;
  double roi_end = 1;

  double scale() const { return ideal / static_cast<double>(from); }
  bool is_exact() const { return ideal == static_cast<double>(to); }
};

/// Upsample, and Resize before opset 11, which have a mode and scales alone.
bool is_early_resize(const Call& call) { return call.op() == "Upsample" || call.opset() < 11; }

ResizeMode read_resize_mode(Call& call) {
  if (is_early_resize(call)) {
    const bool is_nearest = call.choice("mode", {"nearest", "linear", "bilinear"}) == "nearest";
    return {is_nearest ? "nearest" : "linear", "asymmetric", "floor", 0, false, false, 0};
  }
  return {call.choice("mode", {"nearest", "linear", "cubic"}),
          call.choice("coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                       "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
          call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
          call.real("cubic_coeff_a", -0.75F),
          call.flag("exclude_outside"),
          call.flag("antialias"),
          call.real("extrapolation_value", 0)};
}

std::int64_t resized_length(double length) {
  PUMICE_CHECK(length >= 1 && length < 0x1p31, "an axis cannot be resized to {}", length);
  return static_cast<std::int64_t>(length);
}

void take_scales(const std::vector<float>& scales, std::vector<ResizedAxis>& axes) {
  PUMICE_CHECK(scales.size() == axes.size(), "{} scales do not fit {} axes", scales.size(), axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const double ideal = static_cast<double>(axes[i].from) * scales[i];
    // A scale of 0.7 is stored as slightly less, yet 10 entries must become 7.
    const bool is_whole = std::abs(ideal - std::round(ideal)) <= ideal * 0x1p-24 && ideal < 0x1p20;
    axes[i].ideal = is_whole ? std::round(ideal) : ideal;
    axes[i].to = resized_length(axes[i].ideal);
  }
}

void take_sizes(Call& call, std::vector<ResizedAxis>& axes, std::string_view policy) {
  const Integers sizes = call.known_integers(3);
  PUMICE_CHECK(sizes.size() == axes.size(), "{} sizes do not fit {} axes", sizes.size(), axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) axes[i].ideal = static_cast<double>(sizes[i]);
  if (policy != "stretch" && !axes.empty()) {
    const auto [least, most] = std::ranges::minmax(axes, {}, &ResizedAxis::scale);
    const double scale = policy == "not_larger" ? least.scale() : most.scale();
    for (ResizedAxis& axis : axes) axis.ideal = scale * static_cast<double>(axis.from);
  }
  for (ResizedAxis& axis : axes) axis.to = resized_length(std::round(axis.ideal));
}

void take_roi(Call& call, std::vector<ResizedAxis>& axes) {
  const std::vector<float> roi = call.known(1).to_vector<float>();
  PUMICE_CHECK(roi.size() == 2 * axes.size() && std::ranges::all_of(roi, [](float end) { return std::isfinite(end); }),
               "the roi needs {} finite entries", 2 * axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    axes[i].roi_start = roi[i];
    axes[i].roi_end = roi[axes.size() + i];
  }
}

std::vector<ResizedAxis> read_resized_axes(Call& call, const Value& x, const ResizeMode& mode) {
  const std::optional<Integers> listed = call.find<Integers>("axes");
  std::vector<ResizedAxis> axes;
  for (const int axis : listed ? from_front(*listed, x.rank()) : axis_range(0, x.rank())) {
    axes.push_back({axis, checked_count(x.dim(axis), 1, "a resized axis"), 0, 0});
  }
  if (is_early_resize(call)) {
    take_scales(call.has_input(1) ? call.known(1).to_vector<float>() : call.require<std::vector<float>>("scales"),
                axes);
    return axes;
  }
  const auto is_given = [&](int index) { return call.has_input(index) && call.input(index).type().elements() > 0; };
  const std::string_view policy = call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  PUMICE_CHECK(is_given(2) != is_given(3), "it needs either scales or sizes");
  is_given(2) ? take_scales(call.known(2).to_vector<float>(), axes) : take_sizes(call, axes, policy);
  if (is_given(1) && mode.crops()) take_roi(call, axes);
  // PyTorch aligns the corners of the rounded length; ONNX's own tests align those of the fractional one.
  if (mode.mapping == "align_corners" && call.model().producer == "pytorch") {
    for (ResizedAxis& axis : axes) axis.ideal = static_cast<double>(axis.to);
  }
  return axes;
}

/// Where in the input an output lies. Multiplying before dividing keeps ties exact.
double source_position(std::int64_t index, const ResizedAxis& axis, std::string_view mapping) {
  const auto j = static_cast<double>(index);
  const auto from = static_cast<double>(axis.from);
  if (mapping == "asymmetric") return j * from / axis.ideal;
  if (mapping == "align_corners") return axis.to == 1 ? 0 : j * (from - 1) / (axis.ideal - 1);
  if (mapping == "tf_crop_and_resize") {
    const double span = (axis.roi_end - axis.roi_start) * (from - 1);
    return axis.roi_start * (from - 1) + (axis.to == 1 ? span / 2 : j * span / (axis.ideal - 1));
  }
  if (mapping == "half_pixel_symmetric") {
    return (j + 0.5 - static_cast<double>(axis.to) / 2) * from / axis.ideal + (from - 1) / 2;
  }
  const double centre = (j + 0.5) * from / axis.ideal;
  if (mapping == "tf_half_pixel_for_nn") return centre;
  if (mapping == "pytorch_half_pixel" && axis.to == 1) return 0;
  return centre - 0.5;
}

std::int32_t index_within(double position, const ResizedAxis& axis) {
  return static_cast<std::int32_t>(std::clamp(position, 0.0, static_cast<double>(axis.from - 1)));
}

double rounded_position(double position, std::string_view rounding) {
  if (rounding == "floor") return std::floor(position);
  if (rounding == "ceil") return std::ceil(position);
  return rounding == "round_prefer_floor" ? std::ceil(position - 0.5) : std::floor(position + 0.5);
}

Value resize_nearest(const Value& x, const ResizedAxis& axis, const ResizeMode& mode) {
  std::vector<std::int32_t> indices(table_size({axis.to}));
  const std::int64_t times = std::max<std::int64_t>(1, axis.to / axis.from);
  bool only_repeats = axis.to == axis.from * times;
  for (std::int64_t j = 0; j < axis.to; ++j) {
    indices[j] = index_within(rounded_position(source_position(j, axis, mode.mapping), mode.rounding), axis);
    only_repeats = only_repeats && indices[j] == j / times;
  }
  if (only_repeats) return repeat_each(x, axis.axis, times);
  return gather(x, x.graph().constant(Tensor({axis.to}, indices)), axis.axis);
}

/// The triangle, or Keys' cubic, at a distance of `d` samples.
double filter_weight(double d, const ResizeMode& mode) {
  if (mode.filter == "linear") return std::max(0.0, 1 - d);
  return d <= 1 ? ops::near_cubic(d, mode.cubic_a) : d < 2 ? ops::far_cubic(d, mode.cubic_a) : 0;
}

Value resize_with_taps(const Value& x, const ResizedAxis& axis, const ResizeMode& mode) {
  const double stretch = mode.antialias ? std::max(1.0, 1 / axis.scale()) : 1;
  const auto reach = static_cast<std::int64_t>(std::ceil((mode.filter == "linear" ? 1 : 2) * stretch));
  const Shape table{2 * reach, axis.to};
  std::vector<std::int32_t> indices(table_size(table));
  std::vector<float> weights(indices.size());
  for (std::int64_t j = 0; j < axis.to; ++j) {
    const double position = source_position(j, axis, mode.mapping);
    double total = 0;
    for (std::int64_t tap = 0; tap < table[0]; ++tap) {
      const double sample = std::floor(position) + static_cast<double>(tap + 1 - reach);
      const std::int32_t index = index_within(sample, axis);
      const bool is_excluded = mode.exclude_outside && index != sample;
      indices[tap * axis.to + j] = index;
      total += weights[tap * axis.to + j] =
          is_excluded ? 0 : filter_weight(std::abs(sample - position) / stretch, mode);
    }
    for (std::int64_t tap = 0; tap < table[0] && total != 0; ++tap) weights[tap * axis.to + j] /= total;
  }
  Graph graph = x.graph();
  const Value taps = gather(x, graph.constant(Tensor(table, indices)), axis.axis);
  const Value factors = graph.constant(Tensor(joined(table, Shape(x.rank() - axis.axis - 1, 1)), weights));
  return cast(sum(cast(taps, DType::f32) * factors, axis.axis), x.dtype());
}

Value resize_axis(const Value& x, const ResizedAxis& axis, const ResizeMode& mode) {
  if (mode.filter == "nearest") return resize_nearest(x, axis, mode);
  const bool aligned = mode.mapping == "align_corners";
  const bool half_pixel = mode.mapping == "half_pixel" || (mode.mapping == "pytorch_half_pixel" && axis.to > 1);
  if (mode.filter != "linear" || mode.antialias || !axis.is_exact() || !(aligned || half_pixel)) {
    return resize_with_taps(x, axis, mode);
  }
  const int last = x.rank() - 1;
  return transpose(interpolate1d(transpose(x, axis.axis, last), axis.to, {.align_corners = aligned}), axis.axis, last);
}

/// Which outputs of a crop lie inside the input.
Value inside_input(const Value& x, const ResizedAxis& axis, const ResizeMode& mode) {
  std::vector<std::uint8_t> inside(table_size({axis.to}));
  for (std::int64_t j = 0; j < axis.to; ++j) {
    const double position = source_position(j, axis, mode.mapping);
    inside[j] = position >= 0 && position <= static_cast<double>(axis.from - 1) ? 1 : 0;
  }
  return along_axis(x.graph().constant(Tensor({axis.to}, inside).to(DType::boolean)), axis.axis, x.rank());
}

Values convert_resize(Call& call) {
  ResizeMode mode = read_resize_mode(call);
  Value x = mode.filter == "nearest" ? call.input(0) : float_input(call, 0);
  std::vector<ResizedAxis> axes = read_resized_axes(call, x, mode);
  std::erase_if(axes, [](const ResizedAxis& axis) {
    return axis.from == axis.to && axis.is_exact() && axis.roi_start == 0 && axis.roi_end == 1;
  });
  for (const ResizedAxis& axis : axes) {
    if (is_early_resize(call)) mode.rounding = axis.scale() < 1 ? "ceil" : "floor";
    x = resize_axis(x, axis, mode);
  }
  if (mode.crops()) {
    for (const ResizedAxis& axis : axes) x = select(inside_input(x, axis, mode), x, mode.extrapolation);
  }
  return {x};
}

}  // namespace

Converters resize_converters() { return {{"Resize", convert_resize}, {"Upsample", convert_resize}}; }

}  // namespace pumice::onnx
