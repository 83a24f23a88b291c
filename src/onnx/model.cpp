#include <pumice/onnx.h>

#include "core/check.h"
#include "onnx/importer.h"
#include "onnx/model_data.h"

namespace pumice::onnx {

Model::Model(std::shared_ptr<const ModelData> data) : data_(std::move(data)) {}

Model::Model(const std::string& path) {
  const platform::MappedFile file(path);
  try {
    data_ = std::make_shared<const ModelData>(file.bytes(), platform::absolute_path(path));
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", path, error.what());
  }
}

Model Model::from_bytes(const void* data, std::size_t bytes) {
  return Model(std::make_shared<const ModelData>(std::string_view(static_cast<const char*>(data), bytes), ""));
}

Graph Model::graph(const ImportOptions& options) const {
  ImportReport report;
  return graph(options, report);
}

Graph Model::graph(const ImportOptions& options, ImportReport& report) const {
  return Importer(data_->spec, data_->initializers, options)
      .run(checked_cut(data_->spec, options.from, options.to), report);
}

std::shared_ptr<const WeightSource> Model::weights() const { return {data_, &data_->initializers}; }

std::vector<std::string> Model::tensor_names() const {
  std::vector<std::string> names;
  for (const NodeSpec& node : data_->spec.graph.nodes)
    names.insert(names.end(), node.outputs.begin(), node.outputs.end());
  std::erase(names, "");
  return names;
}

}  // namespace pumice::onnx
