#include "plan/view.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "core/arithmetic.h"

namespace pumice::plan {
namespace {

Axis all_dims(const View& view) {
  Axis dims;
  for (const Axis& axis : view.axes) dims.insert(dims.end(), axis.begin(), axis.end());
  return simplified(dims);
}

/// Removes the innermost `count` entries' dims from `dims`, and returns them.
std::optional<Axis> take_inner(Axis& dims, std::int64_t count) {
  Axis taken;
  while (count > 1) {
    Dim& inner = dims.back();
    if (count % inner.size == 0) {
      taken.insert(taken.begin(), inner);
      count /= inner.size;
      dims.pop_back();
    } else if (inner.size % count == 0) {
      taken.insert(taken.begin(), {count, inner.stride});
      inner = {inner.size / count, inner.stride * count};
      count = 1;
    } else {
      return std::nullopt;
    }
  }
  return simplified(taken);
}

}  // namespace

std::int64_t size_of(const Axis& axis) {
  std::int64_t size = 1;
  for (const Dim& dim : axis) size *= dim.size;
  return size;
}

std::int64_t offset_in(const Axis& axis, std::int64_t index) {
  std::int64_t offset = 0;
  for (std::size_t i = axis.size() - 1; i > 0; --i) {
    offset += index % axis[i].size * axis[i].stride;
    index /= axis[i].size;
  }
  return offset + index * axis[0].stride;
}

Axis simplified(const Axis& axis) {
  Axis result;
  for (const Dim& dim : axis) {
    if (dim.size == 1) continue;
    if (!result.empty() && result.back().stride == dim.size * dim.stride) {
      result.back() = {result.back().size * dim.size, dim.stride};
    } else {
      result.push_back(dim);
    }
  }
  if (result.empty()) result.emplace_back();
  return result;
}

Shape View::shape() const {
  Shape sizes;
  for (const Axis& axis : axes) sizes.push_back(size_of(axis));
  return sizes;
}

bool View::is_contiguous() const {
  const Axis dims = all_dims(*this);
  return dims.size() == 1 && (dims[0].stride == 1 || dims[0].size == 1);
}

bool View::is_aligned(std::int64_t elements) const {
  for (int i = 0; i < rank(); ++i) {
    for (const Dim& dim : axes[i]) {
      const bool is_row = dim.stride == 1 && &dim == &axes.back().back();
      if (!is_row && dim.stride % elements != 0) return false;
    }
  }
  return offset % elements == 0;
}

View dense_view(int storage, DType dtype, const Shape& shape, const Shape& order, std::int64_t row_multiple) {
  View view{storage, dtype, 0, std::vector<Axis>(shape.size())};
  std::int64_t stride = 1;
  for (std::size_t i = shape.size(); i-- > 0;) {
    const std::size_t axis = order.empty() ? i : order[i];
    view.axes[axis] = simplified({{shape[axis], stride}});
    stride *= i + 1 == shape.size() ? round_up(shape[axis], row_multiple) : shape[axis];
  }
  return view;
}

Shape memory_order(const View& view) {
  Shape order(view.rank());
  std::iota(order.begin(), order.end(), 0);
  // Broadcast axes say nothing about memory, so they keep their places.
  Shape places;
  std::ranges::copy_if(order, std::back_inserter(places),
                       [&](auto axis) { return view.axes[axis].back().stride != 0; });
  Shape sorted = places;
  std::ranges::stable_sort(sorted, std::greater{}, [&](auto axis) { return std::abs(view.axes[axis].back().stride); });
  for (std::size_t i = 0; i < places.size(); ++i) order[places[i]] = sorted[i];
  return order;
}

std::int64_t extent_of(const View& view) {
  std::int64_t last = view.offset;
  for (const Dim& dim : all_dims(view)) last += std::max<std::int64_t>(0, (dim.size - 1) * dim.stride);
  return last + 1;
}

View transposed(const View& view, const Shape& order) {
  View result = view;
  for (std::size_t i = 0; i < order.size(); ++i) result.axes[i] = view.axes[order[i]];
  return result;
}

View broadcast_to(const View& view, const Shape& shape) {
  View result = view;
  for (int i = 0; i < view.rank(); ++i) {
    if (view.size(i) != shape[i]) result.axes[i] = {{shape[i], 0}};
  }
  return result;
}

std::optional<View> reshaped(const View& view, const Shape& shape) {
  Axis dims = all_dims(view);
  View result{view.storage, view.dtype, view.offset, std::vector<Axis>(shape.size())};
  for (std::size_t i = shape.size(); i-- > 0;) {
    std::optional<Axis> axis = take_inner(dims, shape[i]);
    if (!axis) return std::nullopt;
    result.axes[i] = std::move(*axis);
  }
  return result;
}

std::optional<View> sliced(const View& view, int axis, std::int64_t start, std::int64_t count, std::int64_t step) {
  View result = view;
  Axis& dims = result.axes[axis];
  // While the slice stays within one entry of the outer dim, that dim is only an offset.
  std::int64_t inner = size_of(dims) / dims[0].size;
  while (dims.size() > 1 && start / inner == (start + (count - 1) * step) / inner) {
    result.offset += start / inner * dims[0].stride;
    start %= inner;
    dims.erase(dims.begin());
    inner /= dims[0].size;
  }
  if (dims.size() > 1 && (step != 1 || start % inner != 0 || count % inner != 0)) return std::nullopt;
  result.offset += start / inner * dims[0].stride;
  dims[0] = {count / inner, count > inner ? dims[0].stride * step : 0};
  dims = simplified(dims);
  return result;
}

bool refine_together(const std::vector<Axis*>& axes) {
  std::set<std::int64_t> boundaries;
  for (const Axis* axis : axes) {
    const Axis dims = simplified(*axis);
    std::int64_t inner = 1;
    for (auto dim = dims.rbegin(); dim != dims.rend(); ++dim) boundaries.insert(inner *= dim->size);
  }
  Shape sizes;  // Innermost first.
  std::int64_t inner = 1;
  for (const std::int64_t boundary : boundaries) {
    if (boundary % inner != 0) return false;
    sizes.push_back(boundary / inner);
    inner = boundary;
  }
  for (Axis* axis : axes) {
    Axis rest = simplified(*axis);
    axis->clear();
    for (const std::int64_t size : sizes) axis->insert(axis->begin(), take_inner(rest, size).value_or(Axis(1))[0]);
  }
  return true;
}

}  // namespace pumice::plan
