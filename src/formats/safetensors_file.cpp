#include "formats/safetensors_file.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <vector>

#include "core/check.h"
#include "formats/json.h"

namespace pumice::formats {
namespace {

constexpr std::size_t header_length_bytes = 8;
constexpr std::size_t max_safetensors_rank = 32;

std::string_view safetensors_header(std::string_view file, const std::string& path) {
  if (file.starts_with("version https://git-lfs")) {
    fail(ErrorKind::invalid_file, "{}: a Git LFS pointer, not the weights; run 'git lfs pull'", path);
  }
  if (file.size() <= header_length_bytes) {
    fail(ErrorKind::invalid_file, "{}: truncated: {} bytes are too few for a safetensors file", path, file.size());
  }
  std::uint64_t length = 0;
  std::memcpy(&length, file.data(), sizeof length);
  const std::string_view rest = file.substr(header_length_bytes);
  if (length > max_json_bytes) {
    if (file.starts_with("PK\3\4") || file.starts_with("\x80\2")) reject_pickle(path);
    fail(ErrorKind::invalid_file, "{}: not a safetensors file, or its header passes the limit of {} bytes", path,
         max_json_bytes);
  }
  if (length > rest.size()) {
    fail(ErrorKind::invalid_file, "{}: truncated: the file ends {} bytes into a header of {}", path, rest.size(),
         length);
  }
  return rest.substr(0, length);
}

Shape read_sizes(const Json& entry, const char* key, const StoredTensor& tensor) {
  const Json& list = member(entry, key);
  const auto is_size = [](const Json& value) { return value.is_number_unsigned() && value.get<std::int64_t>() >= 0; };
  if (!list.is_array() || list.size() > max_safetensors_rank || !std::all_of(list.begin(), list.end(), is_size)) {
    fail(ErrorKind::invalid_file, "{}: '{}' must be a list of at most {} sizes", tensor.description, key,
         max_safetensors_rank);
  }
  return list.get<Shape>();
}

void read_tensor_entry(const Json& entry, std::string_view payload, StoredTensor& tensor) {
  const Json& dtype = member(entry, "dtype");
  if (!dtype.is_string()) fail(ErrorKind::invalid_file, "{} has no dtype", tensor.description);
  tensor.dtype_name = dtype.get<std::string>();
  for (const StoredType& type : stored_types()) {
    if (type.safetensors_name == tensor.dtype_name) tensor.stored = &type;
  }
  tensor.shape = read_sizes(entry, "shape", tensor);
  const Shape range = read_sizes(entry, "data_offsets", tensor);
  if (range.size() != 2 || range[0] > range[1]) {
    fail(ErrorKind::invalid_file, "{}: data_offsets {} is not a range", tensor.description, to_string(range));
  }
  if (static_cast<std::uint64_t>(range[1]) > payload.size()) {
    fail(ErrorKind::invalid_file, "{} is truncated: it ends at byte {}, and the file has {} bytes of data",
         tensor.description, range[1], payload.size());
  }
  tensor.data = payload.substr(range[0], range[1] - range[0]);
  if (tensor.stored != nullptr && stored_bytes(*tensor.stored, tensor.shape) != tensor.data.size()) {
    fail(ErrorKind::invalid_file, "{} has {} bytes, which does not match {}{}", tensor.description, tensor.data.size(),
         tensor.dtype_name, to_string(tensor.shape));
  }
}

void reject_overlaps(const StoredTensors& tensors) {
  std::vector<const StoredTensors::value_type*> order;
  for (const auto& entry : tensors) {
    if (!entry.second.data.empty()) order.push_back(&entry);
  }
  std::sort(order.begin(), order.end(), [](auto* a, auto* b) { return a->second.data.data() < b->second.data.data(); });
  for (std::size_t i = 1; i < order.size(); ++i) {
    const StoredTensor& before = order[i - 1]->second;
    if (before.data.data() + before.data.size() > order[i]->second.data.data()) {
      fail(ErrorKind::invalid_file, "{} overlaps '{}'", before.description, order[i]->first);
    }
  }
}

}  // namespace

TensorType StoredTensor::type() const {
  if (stored == nullptr) fail(ErrorKind::unsupported, "{} has the unsupported dtype {}", description, dtype_name);
  return {stored->dtype, shape};
}

Tensor StoredTensor::read() const {
  const TensorType result = type();
  const std::shared_ptr<const void> pages(data.data(),
                                          [file = file, part = data](const void*) { file->release(part); });
  const bool aligned = reinterpret_cast<std::uintptr_t>(data.data()) % stored->bytes == 0;
  if (aligned && stored->convert == nullptr) return Tensor::wrap(result, data.data(), pages);
  return copy_stored(*stored, shape, data.data());
}

StoredTensors map_safetensors(const std::string& path) {
  const auto file = std::make_shared<const platform::MappedFile>(path);
  const std::string_view header = safetensors_header(file->bytes(), path);
  const std::string_view payload = file->bytes().substr(header_length_bytes + header.size());
  const Json entries = parse_json(header, path);
  StoredTensors tensors;
  for (const auto& [name, entry] : entries.get_ref<const Json::object_t&>()) {
    if (name == "__metadata__") continue;
    StoredTensor& tensor = tensors[name];
    tensor.description = fmt::format("{}: tensor '{}'", path, name);
    tensor.file = file;
    read_tensor_entry(entry, payload, tensor);
  }
  reject_overlaps(tensors);
  return tensors;
}

std::map<std::string, std::string> read_shard_index(const std::string& path) {
  const Json index = read_json(path);
  const Json& weight_map = member(index, "weight_map");
  if (!weight_map.is_object()) fail(ErrorKind::invalid_file, "{}: a shard index needs a 'weight_map'", path);
  std::map<std::string, std::string> shards;
  for (const auto& [name, shard] : weight_map.get_ref<const Json::object_t&>()) {
    if (!shard.is_string() || !is_contained_path(shard.get<std::string>())) {
      fail(ErrorKind::invalid_file, "{}: the shard of '{}' must be a file in the index's folder", path, name);
    }
    shards[name] = shard.get<std::string>();
  }
  return shards;
}

bool is_contained_path(std::string_view name) {
  const std::string fenced = fmt::format("/{}/", name);
  const auto has = [&](std::string_view part) { return fenced.find(part) != std::string::npos; };
  return !has("//") && !has("/../") && !has("/./") && !has({"\0", 1}) &&
         name.find_first_of(platform::reserved_in_names) == std::string_view::npos;
}

void reject_pickle(const std::string& source) {
  fail(
      ErrorKind::unsupported,
      "{}: the weights are a PyTorch pickle, which Pumice does not read. Convert them to safetensors in their folder:\n"
      "  python -c \"import glob, torch, safetensors.torch as st; "
      "parts = [torch.load(f, map_location='cpu', weights_only=True) for f in glob.glob('*_model*.bin')]; "
      "st.save_file({{k: v.contiguous().clone() for p in parts for k, v in p.items()}}, 'model.safetensors')\"",
      source);
}

}  // namespace pumice::formats
