#pragma once

#include <string>

#include "image/codecs.h"

// Each says why much of a picture is lost in 8-bit RGB, and the cure; or is empty.

namespace pumice::image {

/// Of the image before it is flattened.
std::string transparency_notice(const DecodedImage& decoded, const ImageOptions& options);
std::string sample_range_notice(const DecodedImage& decoded);

}  // namespace pumice::image
