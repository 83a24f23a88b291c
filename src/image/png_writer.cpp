#include "image/png_writer.h"

#include <png.h>

#include "core/check.h"
#include "core/memory.h"
#include "core/platform/file.h"
#include "image/bytes.h"

namespace pumice {

std::string image::encode_png(const Image& image) {
  png_image png{};
  png.version = PNG_IMAGE_VERSION;
  png.width = image.width();
  png.height = image.height();
  png.format = PNG_FORMAT_RGB;
  png.flags = PNG_IMAGE_FLAG_FAST;
  // Deflate adds far less than this to data that it cannot compress, and each row starts with one byte.
  png_alloc_size_t bytes = (image.pixels().size() + png.height) / 4 * 5 + 4096;
  const std::shared_ptr<std::byte> encoded = allocate_host(bytes);
  if (png_image_write_to_memory(&png, encoded.get(), &bytes, 0, image.pixels().data(), 0, nullptr) == 0) {
    fail(ErrorKind::invalid_file, "cannot encode the PNG image: {}", +png.message);
  }
  return std::string(as_text(encoded.get(), bytes));
}

void save_png(const std::string& path, const Image& image) {
  PUMICE_CHECK(!image.empty(), "save_png: the image is empty");
  platform::write_file(path, {image::encode_png(image)});
}

}  // namespace pumice
