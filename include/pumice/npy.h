#pragma once

#include <string>

#include <pumice/tensor.h>

namespace pumice {

/// Reads a NumPy .npy file of either byte order and either axis order.
/// float64 becomes f32, 16-bit integers i32, and uint32 and uint64 i64.
PUMICE_API Tensor load_npy(const std::string& path);

/// bf16, which NumPy lacks, is written as f32. The file appears whole or not at all.
PUMICE_API void save_npy(const std::string& path, const Tensor& tensor);

}  // namespace pumice
