#include "image/orientation.h"

#include <algorithm>
#include <cstring>

#include "image/bytes.h"
#include "image/codecs.h"

namespace pumice::image {
namespace {

int exif_orientation(std::string_view exif) {
  constexpr std::uint32_t orientation_tag = 0x0112;
  constexpr std::uint32_t long_type = 4;
  constexpr std::size_t entry_bytes = 12;
  while (exif.starts_with({"Exif\0\0", 6})) exif.remove_prefix(6);
  if (!exif.starts_with("II") && !exif.starts_with("MM")) return 0;
  const std::endian order = exif[0] == 'M' ? std::endian::big : std::endian::little;
  const std::size_t directory = integer_at(exif, 4, 4, order);
  const std::size_t entries = integer_at(exif, directory, 2, order);
  for (std::size_t i = 0, entry = directory + 2; i < entries; ++i, entry += entry_bytes) {
    if (integer_at(exif, entry, 2, order) != orientation_tag) continue;
    const std::size_t value_bytes = integer_at(exif, entry + 2, 2, order) == long_type ? 4 : 2;
    return static_cast<int>(integer_at(exif, entry + 8, value_bytes, order));
  }
  return 0;
}

int xmp_orientation(std::string_view xmp) {
  for (const std::string_view key : {"tiff:Orientation=\"", "tiff:Orientation>"}) {
    const std::size_t at = xmp.find(key);
    if (at != std::string_view::npos && at + key.size() < xmp.size()) return xmp[at + key.size()] - '0';
  }
  return 1;
}

}  // namespace

int stated_orientation(std::string_view exif, std::string_view xmp) {
  const int orientation = exif_orientation(exif);
  return orientation != 0 ? orientation : xmp_orientation(xmp);
}

Image turn_upright(const Image& image, int orientation) {
  if (orientation < 2 || orientation > 8) return image;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const std::uint8_t* const corner =
      image_row(image, from_bottom ? image.height() - 1 : 0) + (from_right ? 3 * (image.width() - 1) : 0);
  std::ptrdiff_t x_step = from_right ? -3 : 3;
  std::ptrdiff_t y_step = std::ptrdiff_t{from_bottom ? -3 : 3} * image.width();
  if (transposed) std::swap(x_step, y_step);

  Image upright = transposed ? Image(image.height(), image.width()) : Image(image.width(), image.height());
  // In narrow columns, so that the rows which a transposition reads stay in the cache.
  constexpr int columns = 64;
  for (int left = 0; left < upright.width(); left += columns) {
    const int right = std::min(left + columns, upright.width());
    for (int y = 0; y < upright.height(); ++y) {
      std::uint8_t* const row = image_row(upright, y);
      for (int x = left; x < right; ++x) std::memcpy(row + 3 * x, corner + (y * y_step + x * x_step), 3);
    }
  }
  return upright;
}

}  // namespace pumice::image
