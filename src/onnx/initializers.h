#pragma once

#include <pumice/weights.h>

#include <map>
#include <mutex>

#include "core/platform/file.h"
#include "onnx/element_types.h"
#include "onnx/spec.h"

namespace pumice::onnx {

/// Throws for a type that does not import.
ElementType element_type_of(const TensorSpec& tensor);

/// Reads a model's stored tensors, from the model itself or from the files beside it.
class Initializers final : public WeightSource {
 public:
  /// `graph` must outlive this. An empty `model_path` forbids external data.
  Initializers(const GraphSpec& graph, std::string model_path);

  std::vector<std::string> names() const override;
  bool contains(const std::string& name) const override { return tensors_.contains(name); }
  Tensor read(const std::string& name) const override { return load(find(name)); }
  TensorType type(const std::string& name) const override;
  ElementType element_type(const std::string& name) const { return element_type_of(find(name)); }

  /// Any tensor of the model, such as an attribute.
  Tensor load(const TensorSpec& tensor) const;

 private:
  const TensorSpec& find(const std::string& name) const;
  Tensor load_external(const TensorSpec& tensor, const ExternalData& where) const;
  std::shared_ptr<const platform::MappedFile> map_file(const std::string& name, const std::string& location) const;

  std::map<std::string, const TensorSpec*> tensors_;
  std::string model_path_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::shared_ptr<const platform::MappedFile>> files_;
};

}  // namespace pumice::onnx
