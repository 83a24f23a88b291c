#include <pumice/safetensors.h>

#include <algorithm>
#include <utility>

#include "core/check.h"
#include "core/platform/path.h"
#include "core/text.h"
#include "core/utf8.h"
#include "formats/json.h"
#include "formats/safetensors_file.h"

namespace pumice {
namespace {

class SafetensorsSource final : public WeightSource {
 public:
  SafetensorsSource(std::string path, formats::StoredTensors tensors)
      : path_(std::move(path)), tensors_(std::move(tensors)) {}

  std::vector<std::string> names() const override {
    std::vector<std::string> result;
    result.reserve(tensors_.size());
    for (const auto& entry : tensors_) result.push_back(entry.first);
    return result;
  }
  bool contains(const std::string& name) const override { return tensors_.contains(name); }
  Tensor read(const std::string& name) const override { return find(name).read(); }
  TensorType type(const std::string& name) const override { return find(name).type(); }

 private:
  const formats::StoredTensor& find(const std::string& name) const {
    const auto found = tensors_.find(name);
    if (found == tensors_.end()) fail(ErrorKind::invalid_file, "{}: tensor '{}' is missing", path_, name);
    return found->second;
  }

  std::string path_;
  formats::StoredTensors tensors_;
};

formats::StoredTensors map_shards(const std::string& index_path) {
  const std::string folder = platform::to_text(platform::to_path(index_path).remove_filename());
  std::map<std::string, formats::StoredTensors> shards;
  formats::StoredTensors tensors;
  for (const auto& [name, file] : formats::read_shard_index(index_path)) {
    if (!shards.contains(file)) shards[file] = formats::map_safetensors(folder + file);
    if (!tensors.insert(shards[file].extract(name)).inserted) {
      fail(ErrorKind::invalid_file, "{}{}: tensor '{}' is missing, though the index puts it here", folder, file, name);
    }
  }
  return tensors;
}

std::vector<std::string> names_ending_in(const std::string& folder, std::initializer_list<std::string_view> endings) {
  std::vector<std::string> names;
  for (const platform::FolderEntry& entry : platform::list_folder(folder)) {
    const std::string& name = entry.name;
    const auto matches = [&](std::string_view ending) { return name.ends_with(ending); };
    if (!name.starts_with('.') && std::any_of(endings.begin(), endings.end(), matches)) names.push_back(name);
  }
  return names;
}

/// The file or index that a checkpoint folder's weights start from.
std::string weights_in_folder(const std::string& folder) {
  const std::string prefix = folder.ends_with('/') ? folder : folder + '/';
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json"}) {
    if (platform::is_file(prefix + usual)) return prefix + usual;
  }
  for (const char* ending : {".safetensors.index.json", ".safetensors"}) {
    const std::vector<std::string> names = names_ending_in(folder, {ending});
    if (names.size() == 1) return prefix + names[0];
    if (names.size() > 1) {
      fail(ErrorKind::invalid_file, "{}: no model.safetensors or index says which of these to open: {}", folder,
           join(names, [](const std::string& name) { return name; }));
    }
  }
  const std::vector<std::string> pickles = names_ending_in(folder, {"model.bin", ".bin.index.json", ".pt", ".pth"});
  if (!pickles.empty()) formats::reject_pickle(prefix + pickles[0]);
  fail(ErrorKind::invalid_file, "{}: has no model.safetensors, nor any other .safetensors file", folder);
}

}  // namespace

std::shared_ptr<const WeightSource> open_safetensors(const std::string& path) {
  const std::string file = platform::is_folder(path) ? weights_in_folder(path) : path;
  return std::make_shared<SafetensorsSource>(
      file, file.ends_with(".json") ? map_shards(file) : formats::map_safetensors(file));
}

void save_safetensors(const std::string& path, const NamedTensors& tensors) {
  // Widest elements first, so that every tensor is aligned with no gaps, which the format forbids.
  std::vector<NamedTensors::Entry> entries(tensors.begin(), tensors.end());
  std::stable_sort(entries.begin(), entries.end(),
                   [](const auto& a, const auto& b) { return size_of(a.second.dtype()) > size_of(b.second.dtype()); });
  formats::Json json = {{"__metadata__", {{"format", "pt"}}}};  // transformers wants this
  std::vector<std::string_view> pieces(2);
  std::size_t offset = 0;
  for (const auto& [name, tensor] : entries) {
    PUMICE_CHECK(!json.contains(name) && valid_utf8(name) == name, "save_safetensors: '{}' cannot name a tensor",
                 valid_utf8(name));
    json[name] = {{"dtype", formats::stored_type_of(tensor.dtype()).safetensors_name},
                  {"shape", tensor.shape()},
                  {"data_offsets", {offset, offset + tensor.bytes()}}};
    offset += tensor.bytes();
    pieces.push_back(formats::bytes_of(tensor));
  }
  std::string header = json.dump();
  header.append(-header.size() % 8, ' ');
  const std::uint64_t length = header.size();
  pieces[0] = {reinterpret_cast<const char*>(&length), sizeof length};
  pieces[1] = header;
  platform::write_file(path, pieces);
}

}  // namespace pumice
