#include "image/png_writer.h"

#include <png.h>

#include "core/check.h"
#include "core/memory.h"
#include "core/platform/file.h"
#include "image/bytes.h"

namespace pumice {
namespace {

std::string encode_samples(const std::uint8_t* samples, int width, int height, png_uint_32 format) {
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  png.width = width;
  png.height = height;
  png.format = format;
  png.flags = PNG_IMAGE_FLAG_FAST;
  // Deflate adds far less than this to data that it cannot compress, and each row starts with one byte.
  png_alloc_size_t bytes = (std::size_t{PNG_IMAGE_ROW_STRIDE(png)} + 1) * png.height / 4 * 5 + 4096;
  const std::shared_ptr<std::byte> encoded = allocate_host(bytes);
  if (png_image_write_to_memory(&png, encoded.get(), &bytes, 0, samples, 0, nullptr) == 0) {
    fail(ErrorKind::invalid_file, "cannot encode the PNG image: {}", +png.message);
  }
  return std::string(image::as_text(encoded.get(), bytes));
}

}  // namespace

std::string image::encode_png(const Image& image) {
  return encode_samples(image.pixels().data(), image.width(), image.height(), PNG_FORMAT_RGB);
}

std::string image::encode_grey_png(const std::uint8_t* samples, int width, int height) {
  return encode_samples(samples, width, height, PNG_FORMAT_GRAY);
}

void save_png(const std::string& path, const Image& image) {
  PUMICE_CHECK(!image.empty(), "save_png: the image is empty");
  platform::write_file(path, {image::encode_png(image)});
}

}  // namespace pumice
