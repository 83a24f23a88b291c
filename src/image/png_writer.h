#pragma once

#include <cstdint>
#include <string>

#include <pumice/image.h>

namespace pumice::image {

/// The bytes of an RGB PNG file, whose first chunk is IHDR. The image must have pixels.
PUMICE_API std::string encode_png(const Image& image);
/// The same for 8-bit grey, from `height` rows of `width` samples.
PUMICE_API std::string encode_grey_png(const std::uint8_t* samples, int width, int height);

}  // namespace pumice::image
