#include "onnx/ops/common.h"

#include <algorithm>
#include <numeric>

namespace pumice::onnx {

int from_front(std::int64_t axis, int rank) {
  PUMICE_CHECK(axis >= -rank && axis < rank, "axis {} is out of range for {} axes", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> from_front(const Integers& axes, int rank) {
  std::vector<int> checked;
  for (const std::int64_t entry : axes) {
    const int axis = from_front(entry, rank);
    PUMICE_CHECK(std::ranges::count(checked, axis) == 0, "axis {} is listed twice", axis);
    checked.push_back(axis);
  }
  return checked;
}

std::vector<int> axis_range(int first, int end) {
  std::vector<int> axes(std::max(0, end - first));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Shape sizes_between(const Value& x, int first, int end) { return {x.shape().begin() + first, x.shape().begin() + end}; }

std::int64_t count_between(const Value& x, int first, int end) { return element_count(sizes_between(x, first, end)); }

Shape joined(Shape front, const Shape& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

std::int64_t checked_count(std::int64_t count, std::int64_t least, const char* what) {
  PUMICE_CHECK(count >= least && count <= std::numeric_limits<std::int32_t>::max(), "{} cannot be {}", what, count);
  return count;
}

std::size_t table_size(const Shape& shape) {
  constexpr std::int64_t limit = std::int64_t{1} << 26;
  const std::int64_t entries = element_count(shape);
  if (entries > limit) fail(ErrorKind::unsupported, "it needs a table of {} entries; the limit is {}", entries, limit);
  return static_cast<std::size_t>(entries);
}

void require_rank(const Value& x, int least, const char* what) {
  PUMICE_CHECK(x.rank() >= least, "{} needs at least {} axes, but it is {}", what, least, to_string(x.type()));
}

Value float_input(Call& call, int index) {
  Value x = call.input(index);
  if (!is_float(x.dtype())) {
    fail(ErrorKind::unsupported, "operand {} must be a float, but it is {}", index, to_string(x.type()));
  }
  return x;
}

Value as_scalar(const Value& x) {
  PUMICE_CHECK(x.type().elements() == 1, "expected one number, but got {}", to_string(x.type()));
  return reshape(x, {});
}

Value along_axis(const Value& vector, int axis, int rank) {
  PUMICE_CHECK(vector.rank() == 1, "expected a vector, but got {}", to_string(vector.type()));
  Shape shape(rank - axis, 1);
  shape[0] = vector.dim(0);
  return reshape(vector, shape);
}

Value move_axis(const Value& x, int from, int to) {
  if (from == to) return x;
  std::vector<int> order = axis_range(0, x.rank());
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, order);
}

Value reversed(const Value& x, int axis) { return slice(x, axis, -1, -x.dim(axis) - 1, -1); }

Value flattened(const Value& x, int axis) {
  return reshape(x, {count_between(x, 0, axis), count_between(x, axis, x.rank())});
}

Value repeat_each(const Value& x, int axis, std::int64_t times) {
  if (times == 1) return x;
  Shape stretched = x.shape();
  stretched.insert(stretched.begin() + axis + 1, times);
  Shape merged = x.shape();
  merged[axis] = element_count({merged[axis], times});
  return reshape(broadcast_to(unsqueeze(x, axis + 1), stretched), merged);
}

Value wrapped_index(const Value& index, std::int64_t length) {
  return select(less(index, 0), index + static_cast<double>(length), index);
}

Value flat_indices(const Value& indices, const Shape& sizes) {
  PUMICE_CHECK(is_index(indices.dtype()), "the indices must be integers, but they are {}", to_string(indices.type()));
  checked_count(element_count(sizes), 0, "the number of indexed entries");
  const Value tuples = cast(indices, DType::i32);
  Value flat = full(indices.graph(), DType::i32, sizes_between(indices, 0, indices.rank() - 1), 0);
  for (int i = 0; i < std::ssize(sizes); ++i) {
    flat = flat * static_cast<double>(sizes[i]) + wrapped_index(squeeze(crop(tuples, -1, i, 1), -1), sizes[i]);
  }
  return flat;
}

Value positions_in(const Graph& graph, const Shape& shape) {
  return reshape(iota(graph, DType::i32, static_cast<std::int64_t>(table_size(shape))), shape);
}

}  // namespace pumice::onnx
