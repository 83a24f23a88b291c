#include <pumice/image.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "core/check.h"
#include "core/memory.h"
#include "image/codecs.h"

namespace pumice {
namespace {

struct PixelLayout {
  int bytes;
  std::array<int, 3> rgb;  ///< Where each channel lies in a pixel.
};

PixelLayout layout_of(PixelFormat format) {
  switch (format) {
    case PixelFormat::rgb: return {3, {0, 1, 2}};
    case PixelFormat::bgr: return {3, {2, 1, 0}};
    case PixelFormat::rgba: return {4, {0, 1, 2}};
    case PixelFormat::bgra: return {4, {2, 1, 0}};
    case PixelFormat::argb: return {4, {1, 2, 3}};
    case PixelFormat::abgr: return {4, {3, 2, 1}};
    case PixelFormat::grey: return {1, {0, 0, 0}};
    case PixelFormat::grey_alpha: return {2, {0, 0, 0}};
  }
  fail(ErrorKind::invalid_argument, "Image::from_pixels: unknown pixel format {}", static_cast<int>(format));
}

}  // namespace

Image::Image(int width, int height) : width_(width), height_(height) {
  PUMICE_CHECK(width > 0 && height > 0 && width <= image::max_image_side && height <= image::max_image_side,
               "Image: each side must be from 1 to {} pixels, not {}x{}", image::max_image_side, width, height);
  data_ = std::reinterpret_pointer_cast<std::uint8_t>(allocate_host(std::size_t{3} * width * height));
}

Image Image::from_pixels(const void* top_row, int width, int height, PixelFormat format, std::ptrdiff_t row_bytes) {
  PUMICE_CHECK(top_row != nullptr, "Image::from_pixels: the pixels are null");
  const PixelLayout layout = layout_of(format);
  const std::ptrdiff_t packed = std::ptrdiff_t{width} * layout.bytes;
  if (row_bytes == 0) row_bytes = packed;
  PUMICE_CHECK(std::abs(row_bytes) >= packed,
               "Image::from_pixels: rows {} bytes apart cannot hold {} pixels of {} bytes", row_bytes, width,
               layout.bytes);
  Image image(width, height);
  for (int y = 0; y < height; ++y) {
    const std::uint8_t* from = static_cast<const std::uint8_t*>(top_row) + y * row_bytes;
    std::uint8_t* to = image::image_row(image, y);
    if (format == PixelFormat::rgb) {
      std::memcpy(to, from, packed);
      continue;
    }
    for (int x = 0; x < width; ++x, from += layout.bytes) {
      for (const int channel : layout.rgb) *to++ = from[channel];
    }
  }
  return image;
}

}  // namespace pumice
