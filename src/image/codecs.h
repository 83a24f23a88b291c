#pragma once

#include <csetjmp>
#include <cstdint>
#include <memory>
#include <string_view>

#include <pumice/image.h>

// One decoder a format. Their errors give the cause; the caller adds the file's name.

namespace pumice::image {

inline constexpr std::int64_t max_image_side = std::int64_t{1} << 24;

struct DecodedImage {
  Image image;
  int orientation = 1;                       ///< As EXIF numbers them.
  std::shared_ptr<std::uint8_t> alpha = {};  ///< One byte a pixel, or null. The colours are not multiplied by it.
  int sample_bits = 8;                       ///< In the file.
  std::int64_t clipped_samples = 0;          ///< Those of 32 bits that lay outside 0 to 255.
};

DecodedImage decode_jpeg(std::string_view file, const ImageOptions& options);
DecodedImage decode_png(std::string_view file, const ImageOptions& options);
DecodedImage decode_webp(std::string_view file, const ImageOptions& options);
DecodedImage decode_bmp(std::string_view file, const ImageOptions& options);
DecodedImage decode_tiff(std::string_view file, const ImageOptions& options);

/// A black image of the size that a header states, if that is within the limits.
Image allocate_image(std::int64_t width, std::int64_t height, const ImageOptions& options);

/// Gives the image an alpha plane, wholly transparent.
void allocate_alpha(DecodedImage& decoded);
/// Stores `count` RGBA pixels from (x, y) rightwards. The image must have an alpha plane.
void store_rgba(DecodedImage& decoded, std::int64_t x, std::int64_t y, const std::uint8_t* rgba, std::int64_t count);

inline std::uint8_t* image_row(Image& image, std::int64_t y) {
  return image.mutable_pixels().data() + y * image.width() * 3;
}
inline const std::uint8_t* image_row(const Image& image, std::int64_t y) {
  return image.pixels().data() + y * image.width() * 3;
}

/// One channel of Pillow's CMYK to RGB, with no colour profile.
inline std::uint8_t subtract_ink(int ink, int black) {
  const int white = 255 - black;
  return static_cast<std::uint8_t>(white - (ink * white + 127) / 255);
}

/// Runs `calls` into a C codec that reports errors by longjmp, and says whether they ended normally.
/// The jump skips destructors, so `calls` must hold no object that has one while it is in the codec.
template <class Calls>
bool completes(std::jmp_buf& on_error, const Calls& calls) {
  if (setjmp(on_error) != 0) return false;
  calls();
  return true;
}

}  // namespace pumice::image
