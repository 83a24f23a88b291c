#pragma once

#include <string_view>

#include <pumice/image.h>

namespace pumice::image {

/// The orientation that an EXIF block states, or else an XMP packet; 1 when neither does. Either may be empty or
/// malformed.
int stated_orientation(std::string_view exif, std::string_view xmp);

/// Undoes an EXIF orientation. Any value but 2 to 8 leaves the image as it is.
Image turn_upright(const Image& image, int orientation);

}  // namespace pumice::image
