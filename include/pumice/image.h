#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include <pumice/export.h>

namespace pumice {

/// The order of a pixel's 8-bit samples in memory.
enum class PixelFormat { rgb, bgr, rgba, bgra, argb, abgr, grey, grey_alpha };

/// 8-bit RGB pixels, row by row from the top, with no padding. Copies share their data.
class PUMICE_API Image {
 public:
  /// No pixels.
  Image() = default;
  /// Black.
  Image(int width, int height);

  /// Copies pixels that are already in memory. Alpha is dropped.
  /// `row_bytes` is the distance from one row to the next: 0 for packed rows, negative for a bottom-up bitmap.
  static Image from_pixels(const void* top_row, int width, int height, PixelFormat format = PixelFormat::rgb,
                           std::ptrdiff_t row_bytes = 0);

  int width() const { return width_; }
  int height() const { return height_; }
  bool empty() const { return !data_; }

  /// height × width × 3 bytes.
  std::span<const std::uint8_t> pixels() const { return {data_.get(), bytes()}; }
  std::span<std::uint8_t> mutable_pixels() { return {data_.get(), bytes()}; }

 private:
  std::size_t bytes() const { return empty() ? 0 : std::size_t{3} * width_ * height_; }

  int width_ = 0;
  int height_ = 0;
  std::shared_ptr<std::uint8_t> data_;
};

struct ImageOptions {
  /// A larger image is refused before its pixels are allocated.
  std::int64_t max_pixels = 200'000'000;
  /// Turns the image upright as its EXIF orientation says.
  bool apply_orientation = true;
  /// The red, green and blue that transparency is flattened onto. When absent, alpha is dropped.
  std::optional<std::array<std::uint8_t, 3>> background = {};
  /// If not null, receives why the picture is lost in 8-bit RGB, as black ink on a transparent page is; or else "".
  std::string* notice = nullptr;
};

/// Reads JPEG, PNG, WebP, BMP or TIFF, told apart by content, and converts it as Pillow's `convert("RGB")` does,
/// except that 16-bit samples are scaled, not clipped. Safe to call from many threads.
PUMICE_API Image load_image(const std::string& path, const ImageOptions& options = {});
/// The same, from a file's bytes.
PUMICE_API Image decode_image(const void* data, std::size_t bytes, const ImageOptions& options = {});

/// Pillow's bicubic resize, byte for byte. Returns `image` itself when it has that size already.
PUMICE_API Image resize(const Image& image, int width, int height);

/// The file appears whole or not at all.
PUMICE_API void save_png(const std::string& path, const Image& image);

}  // namespace pumice
