#pragma once

#include <string>

#include <pumice/export.h>

namespace pumice::image {

inline constexpr const char* camera_raw_refusal = "a camera's raw file; export it as JPEG, PNG or TIFF";

/// Whether the file can be read and starts as an image that `load_image` knows.
PUMICE_API bool has_image_signature(const std::string& path);

}  // namespace pumice::image
