#include "plan/builder.h"

#include "core/arithmetic.h"
#include "core/check.h"
#include "core/strided_copy.h"
#include "plan/kernels/elementwise.h"

namespace pumice::plan {
namespace {

bool is_whole(const ir::Constant& constant, const View& view) {
  return view.elements() == constant.stored.elements() - constant.padding;
}

/// A lazy constant holding what `from` selects of `source`, placed as `to` says.
ir::ConstantPtr materialized_constant(const ir::ConstantPtr& source, View from, View to, std::int64_t elements) {
  const bool repacks = is_whole(*source, from);
  Shape shape;
  Strided read{from.offset, {}};
  Strided write;
  for (int i = 0; i < from.rank(); ++i) {
    PUMICE_ASSERT(refine_together({&from.axes[i], &to.axes[i]}));
    for (std::size_t d = 0; d < from.axes[i].size(); ++d) {
      shape.push_back(from.axes[i][d].size);
      read.strides.push_back(from.axes[i][d].stride);
      write.strides.push_back(to.axes[i][d].stride);
    }
  }
  const TensorType stored{source->stored.dtype, {elements}};
  const std::string recipe = fmt::format("{} from {}+{} to {} in {}", to_string(shape), to_string(read.strides),
                                         read.offset, to_string(write.strides), elements);
  const auto load = [=] {
    Tensor result(stored.dtype, stored.shape);
    strided_copy(shape, pumice::size_of(stored.dtype), source->load().data(), read, result.mutable_data(), write);
    return result;
  };
  ir::Constant result = ir::derived(recipe, {source}, repacks, stored, load);
  result.padding = elements - to.elements();
  return ir::shallow(ir::converted(std::make_shared<ir::Constant>(std::move(result)), to.dtype));
}

}  // namespace

std::string packing_key(const ir::Constant& constant, View matrices) {
  for (int axis = 0; axis < matrices.rank() - 2; ++axis) {
    std::erase_if(matrices.axes[axis], [](const Dim& dim) { return dim.stride == 0; });
  }
  std::string key = constant.key + " from " + std::to_string(matrices.offset);
  for (const Axis& axis : matrices.axes) {
    key += ' ';
    for (const Dim& dim : axis) key += to_string(Shape{dim.size, dim.stride});
  }
  return is_whole(constant, matrices) ? key : ir::transient(key);
}

View Builder::add_storage(Storage storage, View view) {
  view.storage = static_cast<int>(plan_.storages.size());
  plan_.storages.push_back(std::move(storage));
  return view;
}

View Builder::temporary(DType dtype, const Shape& shape, const Shape& order, std::int64_t row_multiple) {
  const View view = dense_view(-1, dtype, shape, order, row_multiple);
  return add_storage({Storage::Kind::temporary, dtype, round_up(extent_of(view), row_multiple)}, view);
}

View Builder::binding(int slot, const TensorType& type) {
  return add_storage({Storage::Kind::binding, type.dtype, type.elements(), slot},
                     dense_view(-1, type.dtype, type.shape));
}

View Builder::constant(const ir::ConstantPtr& constant, const Shape& shape) {
  const TensorType& stored = constant->stored;
  const auto [entry, is_new] = constants_.try_emplace(constant->key, static_cast<int>(plan_.storages.size()));
  if (is_new) plan_.storages.push_back({Storage::Kind::constant, stored.dtype, stored.elements(), -1, constant});
  return dense_view(entry->second, stored.dtype, shape);
}

bool Builder::try_emit(Kernel kernel) {
  if (!kernel.canonicalize(target_)) return false;
  plan_.kernels.push_back(std::move(kernel));
  return true;
}

void Builder::emit(Kernel kernel) { PUMICE_ASSERT(try_emit(std::move(kernel))); }

void Builder::copy(const View& from, const View& to) { emit(Elementwise{{from}, copy_program(from.dtype), to}); }

View Builder::materialize(const View& view, DType dtype, const Shape& order, std::int64_t row_multiple) {
  const Storage source = storage_of(view);
  // A constant that is mostly broadcast is cheaper to expand in the arena than to keep.
  constexpr std::int64_t small = 1 << 16;
  if (source.kind == Storage::Kind::constant && view.elements() <= 4 * source.elements + small) {
    View result = dense_view(-1, dtype, view.shape(), order, row_multiple);
    const std::int64_t elements = round_up(extent_of(result), row_multiple);
    result.storage = constant(materialized_constant(source.constant, view, result, elements), {}).storage;
    return result;
  }
  View result = temporary(dtype, view.shape(), order, row_multiple);
  copy(view, result);
  return result;
}

View Builder::contiguous(const View& view, DType dtype) {
  return view.is_contiguous() && view.dtype == dtype ? view : materialize(view, dtype);
}

View Builder::reshape(const View& view, const Shape& shape) {
  if (std::optional<View> result = reshaped(view, shape)) return *result;
  const View dense = materialize(view, view.dtype);
  return dense_view(dense.storage, dense.dtype, shape);
}

}  // namespace pumice::plan
