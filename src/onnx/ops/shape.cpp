#include <algorithm>

#include "onnx/ops/common.h"

namespace pumice::onnx {
namespace {

Values convert_identity(Call& call) { return {call.input(0)}; }

Values convert_shape(Call& call) {
  const Value x = call.typed_input(0).value;
  const auto bound = [&](const char* name, int fallback) {
    const std::int64_t axis = call.integer(name, fallback);
    return static_cast<int>(std::clamp<std::int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()));
  };
  const int start = bound("start", 0);
  const Shape sizes = sizes_between(x, start, std::max(start, bound("end", x.rank())));
  return {call.constant(Tensor({std::ssize(sizes)}, sizes))};
}

Values convert_size(Call& call) {
  return {call.constant(Tensor(Shape{}, Integers{call.typed_input(0).value.type().elements()}))};
}

Values convert_reshape(Call& call) {
  const Value x = call.input(0);
  Shape shape = call.known_integers(1);
  if (!call.flag("allowzero")) {
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (shape[axis] == 0) shape[axis] = x.dim(from_front(axis, x.rank()));
    }
  }
  return {reshape(x, shape)};
}

Values convert_flatten(Call& call) {
  const Value x = call.input(0);
  const std::int64_t axis = call.integer("axis", 1);
  return {flattened(x, axis == x.rank() ? x.rank() : from_front(axis, x.rank()))};
}

Values convert_squeeze(Call& call) {
  const Value x = call.input(0);
  const std::optional<Integers> listed = call.integers_or_input("axes", 1);
  const std::vector<int> axes = from_front(listed.value_or(Integers()), x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool goes = listed ? std::ranges::count(axes, axis) > 0 : x.dim(axis) == 1;
    PUMICE_CHECK(!goes || x.dim(axis) == 1, "axis {} of {} is not of size 1", axis, to_string(x.shape()));
    if (!goes) shape.push_back(x.dim(axis));
  }
  return {reshape(x, shape)};
}

Values convert_unsqueeze(Call& call) {
  const Value x = call.input(0);
  const std::optional<Integers> listed = call.integers_or_input("axes", 1);
  if (!listed || std::ssize(*listed) > max_rank) fail(ErrorKind::invalid_file, "it needs up to {} axes", max_rank);
  std::vector<int> axes = from_front(*listed, x.rank() + static_cast<int>(listed->size()));
  std::ranges::sort(axes);
  Shape shape = x.shape();
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return {reshape(x, shape)};
}

Values convert_transpose(Call& call) {
  const Value x = call.input(0);
  if (const auto order = call.find<Integers>("perm")) return {transpose(x, from_front(*order, x.rank()))};
  const std::vector<int> axes = axis_range(0, x.rank());
  return {transpose(x, std::vector<int>(axes.rbegin(), axes.rend()))};
}

/// The input and the shape broadcast against each other.
Values convert_expand(Call& call) {
  const Value x = call.input(0);
  Shape shape = call.known_integers(1);
  if (std::ssize(shape) < x.rank()) shape.insert(shape.begin(), x.rank() - shape.size(), 1);
  for (int back = 1; back <= x.rank(); ++back) {
    if (shape.end()[-back] == 1) shape.end()[-back] = x.dim(-back);
  }
  return {broadcast_to(x, shape)};
}

Values convert_tile(Call& call) {
  Value x = call.input(0);
  const Integers repeats = call.known_integers(1);
  PUMICE_CHECK(std::ssize(repeats) == x.rank(), "{} repeats do not fit {}", repeats.size(), to_string(x.shape()));
  for (int axis = 0; axis < x.rank(); ++axis) {
    Shape shape = x.shape();
    shape[axis] = element_count({shape[axis], repeats[axis]});
    x = reshape(repeat_each(unsqueeze(x, axis), axis, repeats[axis]), shape);
  }
  return {x};
}

std::int64_t read_block_size(Call& call, const Value& x) {
  PUMICE_CHECK(x.rank() == 4, "the input must be [N, C, H, W], but it is {}", to_string(x.shape()));
  return checked_count(call.require<std::int64_t>("blocksize"), 1, "blocksize");
}

Values convert_depth_to_space(Call& call) {
  const Value x = call.input(0);
  const std::int64_t block = read_block_size(call, x);
  const std::int64_t channels = x.dim(1) / (block * block);
  const Value blocks =
      call.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? transpose(reshape(x, {x.dim(0), block, block, channels, x.dim(2), x.dim(3)}), {0, 3, 4, 1, 5, 2})
          : transpose(reshape(x, {x.dim(0), channels, block, block, x.dim(2), x.dim(3)}), {0, 1, 4, 2, 5, 3});
  return {reshape(blocks, {x.dim(0), channels, count_between(blocks, 2, 4), count_between(blocks, 4, 6)})};
}

Values convert_space_to_depth(Call& call) {
  const Value x = call.input(0);
  const std::int64_t block = read_block_size(call, x);
  const std::int64_t height = x.dim(2) / block;
  const std::int64_t width = x.dim(3) / block;
  const Value blocks = transpose(reshape(x, {x.dim(0), x.dim(1), height, block, width, block}), {0, 3, 5, 1, 2, 4});
  return {reshape(blocks, {x.dim(0), count_between(blocks, 1, 4), height, width})};
}

}  // namespace

Converters shape_converters() {
  return {{"DepthToSpace", convert_depth_to_space},
          {"Expand", convert_expand},
          {"Flatten", convert_flatten},
          {"Identity", convert_identity},
          {"Reshape", convert_reshape},
          {"Shape", convert_shape},
          {"Size", convert_size},
          {"SpaceToDepth", convert_space_to_depth},
          {"Squeeze", convert_squeeze},
          {"Tile", convert_tile},
          {"Transpose", convert_transpose},
          {"Unsqueeze", convert_unsqueeze}};
}

}  // namespace pumice::onnx
