#include "onnx/initializers.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/check.h"
#include "core/platform/path.h"

namespace pumice::onnx {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& file, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// The real path of an external data file, which must be the model's neighbour after links are followed.
std::string resolve_external_file(const std::string& model, const std::string& location, const std::string& tensor) {
  const auto reject = [&](const char* why) {
    fail(ErrorKind::invalid_file, "the external data of '{}', '{}', {}", tensor, location, why);
  };
  const fs::path relative = platform::to_path(location);
  if (model.empty()) reject("cannot be found for a model in memory");
  if (relative.has_root_path() || std::count(relative.begin(), relative.end(), "..") > 0 ||
      location.find('\0') != std::string::npos) {
    reject("is outside the model's folder");
  }
  const auto real = [](const fs::path& path) {
    return platform::to_path(platform::real_path(platform::to_text(path)));
  };
  const fs::path model_file = platform::to_path(model), file = real(model_file.parent_path() / relative);
  if (!platform::is_file(platform::to_text(file))) reject("is missing, or is not a file");
  // In a hub's cache the model and its data are both links into one folder of blobs.
  if (!lies_in(file, real(model_file.parent_path())) && file.parent_path() != real(model_file).parent_path()) {
    reject("is outside the model's folder");
  }
  return platform::to_text(file);
}

/// `values` are what f32 made of the doubles at `stored`. The largest double stands for "no bound", in a clip or a
/// mask, and so becomes the largest f32.
void check_doubles(const std::string& name, const char* stored, std::span<float> values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (!std::isinf(values[i])) continue;
    double original = 0;
    std::memcpy(&original, stored + i * sizeof(double), sizeof(double));
    if (std::abs(original) == std::numeric_limits<double>::max()) {
      values[i] = std::copysign(std::numeric_limits<float>::max(), values[i]);
    } else if (std::isfinite(original)) {
      fail(ErrorKind::unsupported, "tensor '{}' holds {}, but doubles are computed in f32, which ends at 3.4e38", name,
           original);
    }
  }
}

/// The tensor whose bytes lie at `stored`, which `owner` keeps alive.
Tensor decoded(const TensorSpec& tensor, const char* stored, std::shared_ptr<const void> owner) {
  const ElementType type = element_type_of(tensor);
  const formats::StoredType& storage = storage_of(type);
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(stored) % storage.bytes == 0;
  if (storage.convert == nullptr && is_aligned && element_count(tensor.shape) > 0) {
    return Tensor::wrap({storage.dtype, tensor.shape}, stored, std::move(owner));
  }
  Tensor copy = formats::copy_stored(storage, tensor.shape, stored);
  if (type == ElementType::float64) check_doubles(tensor.name, stored, copy.mutable_values<float>());
  return copy;
}

}  // namespace

ElementType element_type_of(const TensorSpec& tensor) {
  return require_element_type(tensor.element_type, "tensor '" + tensor.name + "'");
}

Tensor load_embedded(const TensorSpec& tensor) {
  element_type_of(tensor);  // A tensor of a type that is refused has no contents.
  const auto bytes = std::make_shared<const Tensor>(std::get<Tensor>(tensor.contents));
  return decoded(tensor, formats::bytes_of(*bytes).data(), bytes);
}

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

TensorType Initializers::type(const std::string& name) const {
  return {holder_of(element_type(name)), find(name).shape};
}

Tensor Initializers::load(const TensorSpec& tensor) const {
  const auto* external = std::get_if<ExternalData>(&tensor.contents);
  return external != nullptr ? load_external(tensor, *external) : load_embedded(tensor);
}

std::shared_ptr<const platform::MappedFile> Initializers::map_file(const std::string& name,
                                                                   const std::string& location) const {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const platform::MappedFile>& file = files_[location];
  if (!file) file = std::make_shared<const platform::MappedFile>(resolve_external_file(model_path_, location, name));
  return file;
}

Tensor Initializers::load_external(const TensorSpec& tensor, const ExternalData& where) const {
  const formats::StoredType& storage = storage_of(element_type_of(tensor));
  const std::uint64_t needed = element_count(tensor.shape) * storage.bytes;
  const auto file = map_file(tensor.name, where.location);
  const std::string_view bytes = file->bytes();
  if (where.length.value_or(needed) != needed || where.offset > bytes.size() || needed > bytes.size() - where.offset) {
    fail(ErrorKind::invalid_file,
         "tensor '{}' is {}{}, which does not fit its {} bytes at offset {} of '{}' ({} bytes)", tensor.name,
         storage.name, to_string(tensor.shape), where.length.value_or(needed), where.offset, where.location,
         bytes.size());
  }
  return decoded(tensor, bytes.data() + where.offset, file);
}

}  // namespace pumice::onnx
