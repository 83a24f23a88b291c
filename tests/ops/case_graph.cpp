#include <cmath>

#include "ops/harness.h"
#include "support/tensors.h"

namespace pumice::test {

Tensor CaseGraph::random(DType dtype, const Shape& shape, Range range) {
  return random_tensor({dtype, shape}, ++seed_, range.low, range.high);
}

Tensor CaseGraph::random(const Shape& shape) {
  if (is_float(dtype_)) return random(dtype_, shape, {-1, 1});
  return random(dtype_, shape, dtype_ == DType::boolean ? Range{0, 1} : Range{-100, 100});
}

Value CaseGraph::input(const Tensor& contents) {
  const std::string name = "input " + std::to_string(feeds_.size());
  feeds_.set(name, contents);
  return graph_.input(name, contents.dtype(), contents.shape());
}

Value CaseGraph::numbers(const std::vector<float>& values) {
  return input(Tensor({std::ssize(values)}, values).to(dtype_));
}

Value CaseGraph::weight(const Shape& shape) {
  const std::string name = "weight " + std::to_string(weights_.size());
  const std::int64_t terms = element_count(shape) / shape[0];
  const double bound = shape.size() > 1 ? std::sqrt(3 / static_cast<double>(terms)) : 1;
  weights_.set(name, random(dtype_, shape, {-bound, bound}));
  return graph_.param(name, dtype_, shape);
}

Value CaseGraph::state(const Tensor& start) {
  const std::string name = "state " + std::to_string(feeds_.size());
  feeds_.set(name, start);
  return graph_.state(name, start.dtype(), start.shape());
}

void CaseGraph::check(const Value& value) {
  graph_.output("output " + std::to_string(graph_.outputs().size()) + " (" + value.node().op() + ")", value);
}

}  // namespace pumice::test
