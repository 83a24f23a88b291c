#pragma once

#include <pumice/dtype.h>

#include <optional>

namespace pumice::plan {

/// `size` steps of `stride` elements. A stride may be zero or, for the input of an elementwise kernel, negative.
struct Dim {
  std::int64_t size = 1;
  std::int64_t stride = 0;
  bool operator==(const Dim&) const = default;
};

/// A logical axis is one or more dims, outermost first: the 144 tokens of a window are 12 rows of 12 cells.
using Axis = std::vector<Dim>;

std::int64_t size_of(const Axis& axis);
/// The offset of the axis's entry `index`.
std::int64_t offset_in(const Axis& axis, std::int64_t index);
/// Drops dims of size 1 and joins neighbours that continue each other. At least one dim remains.
Axis simplified(const Axis& axis);

/// A tensor as strides into a storage. The default is an operand that is left out.
struct View {
  int storage = -1;
  DType dtype = DType::f32;
  std::int64_t offset = 0;  ///< In elements.
  std::vector<Axis> axes = {};

  explicit operator bool() const { return storage >= 0; }
  bool operator==(const View&) const = default;

  int rank() const { return static_cast<int>(axes.size()); }
  std::int64_t size(int axis) const { return size_of(axes[axis]); }
  /// The stride of the axis's innermost dim. It is 0 for an axis of size 1.
  std::int64_t stride(int axis) const { return axes[axis].back().stride; }
  bool is_flat(int axis) const { return axes[axis].size() == 1; }
  /// Whether the axis's entries are adjacent in memory.
  bool is_unit(int axis) const { return is_flat(axis) && (stride(axis) == 1 || size(axis) == 1); }
  Shape shape() const;
  std::int64_t elements() const { return element_count(shape()); }
  /// Whether it is dense and row-major.
  bool is_contiguous() const;
  /// Whether the offset and every stride, but for a last one of 1, are multiples of `elements`.
  bool is_aligned(std::int64_t elements) const;
};

/// A dense view whose axes lie in memory in `order`, outermost first; row-major when `order` is empty.
/// The innermost axis is padded to a multiple of `row_multiple`.
View dense_view(int storage, DType dtype, const Shape& shape, const Shape& order = {}, std::int64_t row_multiple = 1);
/// The axes from the largest stride to the smallest.
Shape memory_order(const View& view);
/// One past the last element that the view reaches.
std::int64_t extent_of(const View& view);

// Each of these gives nothing when strides cannot express the result.
View transposed(const View& view, const Shape& order);
View broadcast_to(const View& view, const Shape& shape);
std::optional<View> reshaped(const View& view, const Shape& shape);
std::optional<View> sliced(const View& view, int axis, std::int64_t start, std::int64_t count, std::int64_t step = 1);

/// Splits axes of one size until their dims have the same sizes, in as few dims as all of them allow.
/// Returns false, changing nothing, where there is no such split, as for 2 x 3 against 3 x 2.
bool refine_together(const std::vector<Axis*>& axes);

/// `from` and `to` walk the same indices, and `from` visits a whole dense storage once. Returns the view of `to`'s
/// storage that pairs with `view`, a view of `from`'s storage, element by element.
std::optional<View> remapped(const View& view, const View& from, const View& to);

}  // namespace pumice::plan
