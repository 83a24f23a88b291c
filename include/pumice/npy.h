#pragma once

#include <string>

#include <pumice/tensor.h>

namespace pumice {

/// Reads a NumPy .npy file of either byte order and either axis order.
/// float64 becomes f32, 16-bit integers i32, and uint32 and uint64 i64.
PUMICE_API Tensor load_npy(const std::string& path);
/// The same, and gives the file's element type: a dtype's name, or "f64", "i16", "u16", "u32" or "u64".
PUMICE_API Tensor load_npy(const std::string& path, std::string& element_type);

/// bf16, which NumPy lacks, is written as f32. The file appears whole or not at all.
PUMICE_API void save_npy(const std::string& path, const Tensor& tensor);
/// Writes the entries as `element_type`. Throws if that would change one, other than by rounding a float to a float.
PUMICE_API void save_npy(const std::string& path, const Tensor& tensor, const std::string& element_type);

}  // namespace pumice
