#pragma once

// The loops behind `evaluate`, one file a family.

#include "evaluate/evaluate.h"

namespace pumice::loops {

/// One node with one result, which is not empty.
struct Call {
  ir::Op op;
  const Attributes& attributes;
  const std::vector<Tensor>& inputs;
  const TensorType& result;
};

/// A tensor's elements as T, converted if need be.
template <class T>
class Elements {
 public:
  explicit Elements(const Tensor& tensor) : tensor_(tensor.to(dtype_of<T>)), data_(tensor_.values<T>().data()) {}
  const T* data() const { return data_; }
  T operator[](std::int64_t index) const { return data_[index]; }

 private:
  Tensor tensor_;
  const T* data_;
};

/// A tensor of `type` whose element i is `element(i)`, which passes through T.
template <class T, class Element>
Tensor tabulate(const TensorType& type, Element element) {
  Tensor result(dtype_of<T>, type.shape);
  std::int64_t index = 0;
  for (T& value : result.mutable_values<T>()) value = static_cast<T>(element(index++));
  return result.to(type.dtype);
}

Tensor move_data(const Call& call);
Tensor elementwise(const Call& call);
Tensor reduce(const Call& call);
Tensor matmul(const Call& call);
Tensor conv2d(const Call& call);
Tensor interpolate1d(const Call& call);
Tensor softmax_cross_entropy(const Call& call);

}  // namespace pumice::loops
