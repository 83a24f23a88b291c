#include <algorithm>
#include <numeric>

#include "ops/rules.h"

namespace pumice {

Value detail::filled(const char* op, const Graph& graph, DType dtype, const Shape& shape, const Operand& number) {
  const double real = number.number().value_or(0);
  // The largest i64s round up to 2^63 as doubles.
  if (dtype != DType::i64 || !number.integer()) ops::check_representable(op, dtype, real);
  PUMICE_CHECK(std::ranges::all_of(shape, [](std::int64_t size) { return size >= 0; }),
               "{}: shape {} has a negative size", op, to_string(shape));
  const Shape ones(shape.size(), 1);
  const std::optional<std::int64_t>& exact = number.integer();
  const Tensor one = is_float(dtype) ? Tensor(ones, std::vector{static_cast<float>(real)})
                                     : Tensor(ones, std::vector{exact ? *exact : static_cast<std::int64_t>(real)});
  return broadcast_to(Graph(graph).constant(one.to(dtype)), shape);
}

Value full(const Graph& graph, DType dtype, const Shape& shape, double value) {
  return detail::filled("full", graph, dtype, shape, value);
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
