#include "io/onnx/initializers.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "core/check.h"

namespace pumice::onnx {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// The real path of an external data file, which must be the model's neighbour after links are followed.
fs::path resolve_external_file(const fs::path& model, const std::string& location, const std::string& tensor) {
  const auto reject = [&](const char* why) {
    fail(ErrorKind::invalid_file, "the external data of '{}', '{}', {}", tensor, location, why);
  };
  const fs::path relative = location;
  if (model.empty()) reject("cannot be found for a model in memory");
  if (relative.is_absolute() || std::count(relative.begin(), relative.end(), "..") > 0 ||
      location.find('\0') != std::string::npos) {
    reject("is outside the model's folder");
  }
  std::error_code error;
  fs::path file = fs::canonical(model.parent_path() / relative, error);
  if (error || !fs::is_regular_file(file, error)) reject("is missing, or is not a file");
  // In a hub's cache the model and its data are both links into one folder of blobs.
  if (!lies_in(file, fs::canonical(model.parent_path(), error)) &&
      file.parent_path() != fs::canonical(model, error).parent_path()) {
    reject("is outside the model's folder");
  }
  return file;
}

TensorType stored_type(const TensorSpec& tensor) {
  return {require_dtype(tensor.element_type, "tensor '" + tensor.name + "'"), tensor.shape};
}

}  // namespace

Initializers::Initializers(const GraphSpec& graph, std::string model_path) : model_path_(std::move(model_path)) {
  for (const TensorSpec& tensor : graph.initializers) {
    if (!tensors_.emplace(tensor.name, &tensor).second) {
      fail(ErrorKind::invalid_file, "two initializers are named '{}'", tensor.name);
    }
  }
}

std::vector<std::string> Initializers::names() const {
  std::vector<std::string> names;
  names.reserve(tensors_.size());
  for (const auto& entry : tensors_) names.push_back(entry.first);
  return names;
}

const TensorSpec& Initializers::find(const std::string& name) const {
  PUMICE_CHECK(contains(name), "the model has no initializer '{}'", name);
  return *tensors_.at(name);
}

TensorType Initializers::type(const std::string& name) const { return stored_type(find(name)); }

Tensor Initializers::load(const TensorSpec& tensor) const {
  const TensorType type = stored_type(tensor);
  const auto* external = std::get_if<ExternalData>(&tensor.contents);
  return external != nullptr ? load_external(tensor.name, type, *external) : std::get<Tensor>(tensor.contents);
}

std::shared_ptr<const io::MappedFile> Initializers::map_file(const std::string& name,
                                                             const std::string& location) const {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const io::MappedFile>& file = files_[location];
  if (!file) file = std::make_shared<const io::MappedFile>(resolve_external_file(model_path_, location, name).string());
  return file;
}

Tensor Initializers::load_external(const std::string& name, const TensorType& type, const ExternalData& where) const {
  const auto file = map_file(name, where.location);
  const std::string_view bytes = file->bytes();
  if (where.length.value_or(type.bytes()) != type.bytes() || where.offset > bytes.size() ||
      type.bytes() > bytes.size() - where.offset) {
    fail(ErrorKind::invalid_file, "tensor '{}' is {}, which does not fit its {} bytes at offset {} of '{}' ({} bytes)",
         name, to_string(type), where.length.value_or(type.bytes()), where.offset, where.location, bytes.size());
  }
  if (type.elements() == 0) return Tensor(type.dtype, type.shape);
  const char* start = bytes.data() + where.offset;
  if (type.dtype == DType::boolean) return Tensor::wrap({DType::u8, type.shape}, start, file).to(DType::boolean);
  if (where.offset % size_of(type.dtype) == 0) return Tensor::wrap(type, start, file);
  Tensor aligned(type.dtype, type.shape);
  std::memcpy(aligned.mutable_data(), start, type.bytes());
  return aligned;
}

}  // namespace pumice::onnx
