#include <algorithm>
#include <cstring>

#include "core/strided_copy.h"
#include "evaluate/loops.h"

namespace pumice::loops {
namespace {

/// Where a view other than a reshape finds its elements.
Strided view_layout(const Call& call) {
  const Shape& shape = call.inputs[0].shape();
  const Shape dense = row_major_strides(shape);
  Strided view{0, dense};
  if (call.op == ir::Op::unfold) {
    const std::int64_t axis = call.attributes.integer("axis");
    view.strides[axis] *= call.attributes.integer("step");
    view.strides.push_back(dense[axis] * call.attributes.integer("dilation"));
    return view;
  }
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (call.op == ir::Op::transpose) {
      view.strides[axis] = dense[call.attributes.integers("order")[axis]];
    } else if (call.op == ir::Op::slice) {
      view.offset += dense[axis] * call.attributes.integers("starts")[axis];
      view.strides[axis] *= call.attributes.integers("steps")[axis];
    } else if (shape[axis] == 1) {
      view.strides[axis] = 0;
    }
  }
  return view;
}

void write_block(Tensor& whole, const Tensor& block, std::int64_t axis, std::int64_t start) {
  const Shape strides = row_major_strides(whole.shape());
  strided_copy(block.shape(), size_of(block.dtype()), block.data(), {0, row_major_strides(block.shape())},
               whole.mutable_data(), {start * strides[axis], strides});
}

Tensor concatenated(const Call& call) {
  const std::int64_t axis = call.attributes.integer("axis");
  Tensor result(call.result.dtype, call.result.shape);
  std::int64_t start = 0;
  for (const Tensor& part : call.inputs) {
    write_block(result, part, axis, start);
    start += part.shape()[axis];
  }
  return result;
}

Tensor slice_updated(const Call& call) {
  const std::int64_t axis = call.attributes.integer("axis");
  const Tensor& update = call.inputs[1];
  const std::int64_t last_start = call.result.shape[axis] - update.shape()[axis];
  Tensor result(call.result.dtype, call.result.shape);
  write_block(result, call.inputs[0], axis, 0);
  write_block(result, update, axis, std::clamp<std::int64_t>(call.inputs[2].values<std::int32_t>()[0], 0, last_start));
  return result;
}

template <class Index>
Tensor gathered_elements(const Call& call) {
  const std::int64_t axis = call.attributes.integer("axis");
  const std::int64_t size = call.inputs[0].shape()[axis];
  const std::int64_t inner = row_major_strides(call.result.shape)[axis];
  const std::int64_t block = call.result.shape[axis] * inner;
  const std::size_t bytes = size_of(call.result.dtype);
  const auto* source = static_cast<const std::byte*>(call.inputs[0].data());
  Tensor result(call.result.dtype, call.result.shape);
  auto* destination = static_cast<std::byte*>(result.mutable_data());
  std::int64_t i = 0;
  for (const std::int64_t index : call.inputs[1].values<Index>()) {
    const std::int64_t entry = std::clamp<std::int64_t>(index < 0 ? index + size : index, 0, size - 1);
    std::memcpy(destination + i * bytes, source + ((i / block * size + entry) * inner + i % inner) * bytes, bytes);
    ++i;
  }
  return result;
}

}  // namespace

Tensor move_data(const Call& call) {
  switch (call.op) {
    case ir::Op::reshape: return call.inputs[0].reshaped(call.result.shape);
    case ir::Op::concat: return concatenated(call);
    case ir::Op::slice_update: return slice_updated(call);
    case ir::Op::gather_elements:
      return call.inputs[1].dtype() == DType::i32 ? gathered_elements<std::int32_t>(call)
                                                  : gathered_elements<std::int64_t>(call);
    default: return gather_strided(call.inputs[0], call.result.shape, view_layout(call));
  }
}

}  // namespace pumice::loops
