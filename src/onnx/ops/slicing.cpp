#include <algorithm>

#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

/// The listed axes, or else the first `count`.
std::vector<int> axes_or_leading(const std::optional<Integers>& listed, const Value& x, std::size_t count) {
  std::vector<int> axes = listed ? from_front(*listed, x.rank()) : axis_range(0, x.rank());
  PUMICE_CHECK(listed ? count == axes.size() : count <= axes.size(), "{} entries do not fit {} axes", count,
               axes.size());
  axes.resize(count);
  return axes;
}

Integers required_integers(Call& call, const char* name, int index) {
  return call.has_input(index) ? call.known_integers(index) : call.require<Integers>(name);
}

Values convert_slice(Call& call) {
  Value x = call.input(0);
  const Integers starts = required_integers(call, "starts", 1);
  const Integers ends = required_integers(call, "ends", 2);
  const std::vector<int> axes = axes_or_leading(call.integers_or_input("axes", 3), x, starts.size());
  const Integers steps = call.has_input(4) ? call.known_integers(4) : Integers(starts.size(), 1);
  PUMICE_CHECK(ends.size() == starts.size() && steps.size() == starts.size(),
               "starts, ends and steps differ in length");
  for (std::size_t i = 0; i < axes.size(); ++i) {
    // Exporters write the extremes of int64 for "to the end".
    const std::int64_t beyond = x.dim(axes[i]) + 1;
    const auto near = [beyond](std::int64_t bound) { return std::clamp(bound, -beyond, beyond); };
    // Unlike Python, ONNX moves a start before the first entry onto it, even when it steps backwards.
    x = slice(x, axes[i], std::max(near(starts[i]), 1 - beyond), near(ends[i]), near(steps[i]));
  }
  return {x};
}

Values convert_concat(Call& call) {
  const Values parts = call.all_inputs();
  return {concat(parts, from_front(call.require<std::int64_t>("axis"), parts[0].rank()))};
}

Values convert_split(Call& call) {
  const Value x = call.input(0);
  const int axis = call.axis(0, x.rank());
  const std::int64_t parts = call.output_count();
  if (const auto sizes = call.integers_or_input("split", 1)) {
    PUMICE_CHECK(std::ssize(*sizes) == parts, "{} sizes do not fit {} outputs", sizes->size(), parts);
    return split(x, *sizes, axis);
  }
  PUMICE_CHECK(call.integer("num_outputs", parts) == parts, "num_outputs is not the number of outputs, {}", parts);
  Integers sizes(parts, (x.dim(axis) + parts - 1) / parts);
  sizes.back() = x.dim(axis) - (parts - 1) * sizes.front();
  return split(x, sizes, axis);
}

PadMode read_pad_mode(Call& call) {
  const std::string_view mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant") return PadMode::constant;
  if (mode == "reflect") return PadMode::reflect;
  return mode == "edge" ? PadMode::edge : PadMode::wrap;
}

Values convert_pad(Call& call) {
  const Value x = call.input(0);
  const Integers counts = required_integers(call, "pads", 1);
  const std::vector<int> axes =
      call.has_input(3) ? from_front(call.known_integers(3), x.rank()) : axis_range(0, x.rank());
  PUMICE_CHECK(counts.size() == 2 * axes.size(), "{} pads do not fit {} axes", counts.size(), axes.size());
  Integers before(x.rank());
  Integers after(x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = checked_count(counts[i], -x.dim(axes[i]), "a pad");
    after[axes[i]] = checked_count(counts[axes.size() + i], -x.dim(axes[i]), "a pad");
  }
  const PadMode mode = read_pad_mode(call);
  if (call.opset() < 11) return {pad(x, before, after, {mode, call.real("value", 0)})};
  const Value filler = call.optional_input(2);
  if (mode != PadMode::constant || !filler || filler.type().elements() == 0)
    return {pad(x, before, after, {.mode = mode})};
  if (is_float(x.dtype()) && call.is_constant(2)) return {pad(x, before, after, {.value = call.known_number(2)})};
  const Value inside = pad(full(call.graph(), DType::boolean, x.shape(), 1), before, after);
  return {select(inside, pad(x, before, after), as_scalar(filler))};
}

Values convert_center_crop_pad(Call& call) {
  const Value x = call.input(0);
  const Integers sizes = call.known_integers(1);
  const std::vector<int> axes = axes_or_leading(call.find<Integers>("axes"), x, sizes.size());
  Integers before(x.rank());
  Integers after(x.rank());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const std::int64_t growth = checked_count(sizes[i], 0, "a size") - x.dim(axes[i]);
    before[axes[i]] = growth / 2;
    after[axes[i]] = growth - growth / 2;
  }
  return {pad(x, before, after)};
}

}  // namespace

Converters slicing_converters() {
  return {{"CenterCropPad", convert_center_crop_pad},
          {"Concat", convert_concat},
          {"Pad", convert_pad},
          {"Slice", convert_slice},
          {"Split", convert_split}};
}

}  // namespace pumice::onnx
