#pragma once

#include <memory>
#include <string>

#include <pumice/weights.h>

namespace pumice {

/// Opens a .safetensors file, a sharded checkpoint's .index.json, or a folder that holds either.
/// Files are mapped: a tensor's pages are read on first use, and given back when its last copy is released.
/// A tensor of a dtype that Pumice lacks is converted where that is natural (f64, i16), else an error only when read.
PUMICE_API std::shared_ptr<const WeightSource> open_safetensors(const std::string& path);

/// The file appears whole or not at all.
PUMICE_API void save_safetensors(const std::string& path, const NamedTensors& tensors);

}  // namespace pumice
