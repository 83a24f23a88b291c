// Primitives that copy elements without looking at them.

#include <algorithm>
#include <cstring>

#include "primitives.h"

namespace loops {
namespace {

using Strides = std::vector<std::int64_t>;

Strides dense_strides(const pm::Shape& shape) {
  Strides strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  return strides;
}

/// Calls `visit(i, offset + coordinates · strides)` for each element i of `shape`.
template <class Visit>
void walk(const pm::Shape& shape, const Strides& strides, std::int64_t offset, Visit visit) {
  std::vector<std::int64_t> coordinates(shape.size());
  for (std::int64_t i = 0, count = pm::element_count(shape); i < count; ++i) {
    visit(i, offset);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      offset += strides[axis];
      if (++coordinates[axis] < shape[axis]) break;
      offset -= strides[axis] * shape[axis];
      coordinates[axis] = 0;
    }
  }
}

/// Returns `copy(to, from)`, which copies one element.
auto copier(pm::Tensor& destination, const pm::Tensor& source) {
  return [out = static_cast<char*>(destination.mutable_data()), in = static_cast<const char*>(source.data()),
          size = pm::size_of(source.dtype())](std::int64_t to, std::int64_t from) {
    std::memcpy(out + to * size, in + from * size, size);
  };
}

pm::Tensor read_strided(const Call& call, const Strides& strides, std::int64_t offset = 0) {
  pm::Tensor result(call.result.dtype, call.result.shape);
  walk(result.shape(), strides, offset, copier(result, call.inputs[0]));
  return result;
}

void write_part(pm::Tensor& whole, const pm::Tensor& part, std::int64_t axis, std::int64_t start) {
  const Strides strides = dense_strides(whole.shape());
  const auto copy = copier(whole, part);
  walk(part.shape(), strides, start * strides[axis], [&](std::int64_t from, std::int64_t to) { copy(to, from); });
}

pm::Tensor transpose(const Call& call) {
  const Strides source = dense_strides(call.inputs[0].shape());
  Strides strides;
  for (const std::int64_t axis : call.attributes.integers("order")) strides.push_back(source[axis]);
  return read_strided(call, strides);
}

pm::Tensor slice(const Call& call) {
  Strides strides = dense_strides(call.inputs[0].shape());
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    offset += call.attributes.integers("starts")[axis] * strides[axis];
    strides[axis] *= call.result.shape[axis] > 1 ? call.attributes.integers("steps")[axis] : 0;
  }
  return read_strided(call, strides, offset);
}

pm::Tensor broadcast(const Call& call) {
  const pm::Shape& shape = call.inputs[0].shape();
  Strides strides = dense_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  return read_strided(call, strides);
}

pm::Tensor unfold(const Call& call) {
  const std::int64_t axis = call.attributes.integer("axis");
  Strides strides = dense_strides(call.inputs[0].shape());
  strides.push_back(strides[axis] * call.attributes.integer("dilation"));
  strides[axis] *= call.attributes.integer("step");
  return read_strided(call, strides);
}

pm::Tensor concat(const Call& call) {
  const std::int64_t axis = call.attributes.integer("axis");
  pm::Tensor result(call.result.dtype, call.result.shape);
  std::int64_t start = 0;
  for (const pm::Tensor& part : call.inputs) {
    write_part(result, part, axis, start);
    start += part.shape()[axis];
  }
  return result;
}

pm::Tensor gather_elements(const Call& call) {
  const std::int64_t axis = call.attributes.integer("axis");
  const std::int64_t size = call.inputs[0].shape()[axis];
  const auto indices = call.inputs[1].to_vector<std::int64_t>();
  Strides strides = dense_strides(call.inputs[0].shape());
  const std::int64_t stride = std::exchange(strides[axis], 0);
  pm::Tensor result(call.result.dtype, call.result.shape);
  const auto copy = copier(result, call.inputs[0]);
  walk(result.shape(), strides, 0, [&](std::int64_t i, std::int64_t offset) {
    const std::int64_t index = indices[i] < 0 ? indices[i] + size : indices[i];
    copy(i, offset + std::clamp<std::int64_t>(index, 0, size - 1) * stride);
  });
  return result;
}

pm::Tensor slice_update(const Call& call) {
  const std::int64_t axis = call.attributes.integer("axis");
  const pm::Tensor& update = call.inputs[1];
  const std::int64_t last_start = call.result.shape[axis] - update.shape()[axis];
  pm::Tensor result(call.result.dtype, call.result.shape);
  write_part(result, call.inputs[0], axis, 0);
  write_part(result, update, axis, std::clamp<std::int64_t>(call.inputs[2].values<std::int32_t>()[0], 0, last_start));
  return result;
}

pm::Tensor select_elements(const Call& call) {
  pm::Tensor result(call.result.dtype, call.result.shape);
  const auto copy_true = copier(result, call.inputs[1]);
  const auto copy_false = copier(result, call.inputs[2]);
  std::int64_t i = 0;
  for (const bool condition : call.inputs[0].values<bool>()) {
    (condition ? copy_true : copy_false)(i, i);
    ++i;
  }
  return result;
}

}  // namespace

Kernels movement_kernels() {
  return {{"reshape", [](const Call& call) { return call.inputs[0].reshaped(call.result.shape); }},
          {"transpose", transpose},
          {"slice", slice},
          {"broadcast", broadcast},
          {"unfold", unfold},
          {"concat", concat},
          {"gather_elements", gather_elements},
          {"slice_update", slice_update},
          {"select", select_elements}};
}

}  // namespace loops
