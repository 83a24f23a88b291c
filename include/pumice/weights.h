#pragma once

#include <memory>
#include <string>
#include <vector>

#include <pumice/tensor.h>

namespace pumice {

/// Named tensors that a graph's params are bound to. Implementations must be safe to call from several threads.
class PUMICE_API WeightSource {
 public:
  virtual ~WeightSource() = default;

  virtual std::vector<std::string> names() const = 0;
  virtual bool contains(const std::string& name) const = 0;
  /// The tensor in the dtype it is stored in. Throws an error that names it when it is missing.
  virtual Tensor read(const std::string& name) const = 0;
  /// Override this where `read` is costly.
  virtual TensorType type(const std::string& name) const { return read(name).type(); }
};

/// A source over tensors that are already in memory.
PUMICE_API std::shared_ptr<const WeightSource> weights_from(const NamedTensors& tensors);

}  // namespace pumice
