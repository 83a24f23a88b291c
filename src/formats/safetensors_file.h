#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include <pumice/tensor.h>

#include "core/platform/file.h"
#include "formats/stored_type.h"

namespace pumice::formats {

/// One tensor of a mapped .safetensors file.
struct StoredTensor {
  std::string description;  ///< "PATH: tensor 'NAME'", which starts its errors.
  std::string dtype_name;
  const StoredType* stored = nullptr;  ///< Null for a dtype that cannot be read.
  Shape shape;
  std::string_view data;
  std::shared_ptr<const platform::MappedFile> file;

  TensorType type() const;
  Tensor read() const;
};

using StoredTensors = std::map<std::string, StoredTensor>;

/// Maps one file and checks its header against its size.
StoredTensors map_safetensors(const std::string& path);

/// The file that holds each tensor of a sharded checkpoint, relative to its index.
PUMICE_API std::map<std::string, std::string> read_shard_index(const std::string& path);

/// Whether `name` stays inside the folder that it is joined to.
PUMICE_API bool is_contained_path(std::string_view name);

/// Throws the error that says how to convert a pickle checkpoint.
[[noreturn]] PUMICE_API void reject_pickle(const std::string& source);

}  // namespace pumice::formats
