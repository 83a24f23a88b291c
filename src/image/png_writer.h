#pragma once

#include <string>

#include <pumice/image.h>

namespace pumice::image {

/// The bytes of an RGB PNG file, whose first chunk is IHDR. The image must have pixels.
PUMICE_API std::string encode_png(const Image& image);

}  // namespace pumice::image
