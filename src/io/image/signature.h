#pragma once

#include <string>

#include <pumice/export.h>

namespace pumice::io {

/// Whether the file can be read and starts as an image that `load_image` knows.
PUMICE_API bool has_image_signature(const std::string& path);

}  // namespace pumice::io
