#include <algorithm>
#include <numeric>

#include "ops/rules.h"

namespace pumice {

Value full(const Graph& graph, DType dtype, const Shape& shape, double value) {
  ops::check_representable("full", dtype, value);
  PUMICE_CHECK(std::ranges::all_of(shape, [](std::int64_t size) { return size >= 0; }),
               "full: shape {} has a negative size", to_string(shape));
  const Shape ones(shape.size(), 1);
  const Tensor one = is_float(dtype) ? Tensor(ones, std::vector{static_cast<float>(value)})
                                     : Tensor(ones, std::vector{static_cast<std::int64_t>(value)});
  return broadcast_to(Graph(graph).constant(one.to(dtype)), shape);
}

Value iota(const Graph& graph, DType dtype, std::int64_t length) {
  PUMICE_CHECK(length >= 0, "iota: the length, {}, is negative", length);
  if (length > 0) ops::check_representable("iota", dtype, static_cast<double>(length - 1));
  Tensor counting(DType::i64, {length});
  const std::span<std::int64_t> values = counting.mutable_values<std::int64_t>();
  std::iota(values.begin(), values.end(), std::int64_t{0});
  return Graph(graph).constant(counting.to(dtype));
}

}  // namespace pumice
