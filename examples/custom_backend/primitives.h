#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <pumice/graph.h>

namespace loops {

namespace pm = pumice;

/// One node with its operands computed. Every primitive has one result.
struct Call {
  const std::vector<pm::Tensor>& inputs;
  const pm::Attributes& attributes;
  const pm::TensorType& result;

  /// Kernels compute in f32 or i64; this rounds or wraps their values to the result's dtype.
  template <class T>
  pm::Tensor finish(const std::vector<T>& values) const {
    return pm::Tensor(result.shape, values).to(result.dtype);
  }
};

using Kernel = std::function<pm::Tensor(const Call&)>;
/// By `Node::op()`.
using Kernels = std::map<std::string, Kernel>;

Kernels movement_kernels();
Kernels arithmetic_kernels();
Kernels product_kernels();

}  // namespace loops
