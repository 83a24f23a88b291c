#include <map>
#include <string_view>

#include "c/boundary.h"

namespace pumice::c {
namespace {

template <class Read>
pumice_image read_image(const pumice_image_options* given, const Read& read) {
  const pumice_image_options known = read_options(given);
  pumice_image result;
  ImageOptions options = {.notice = &result.notice};
  if (known.max_pixels != 0) options.max_pixels = known.max_pixels;
  if (known.background != nullptr) options.background = {known.background[0], known.background[1], known.background[2]};
  result.image = read(options);
  return result;
}

PixelFormat format_named(std::string_view name) {
  const std::map<std::string_view, PixelFormat> formats = {
      {"rgb", PixelFormat::rgb},   {"bgr", PixelFormat::bgr},
      {"rgba", PixelFormat::rgba}, {"bgra", PixelFormat::bgra},
      {"argb", PixelFormat::argb}, {"abgr", PixelFormat::abgr},
      {"grey", PixelFormat::grey}, {"grey_alpha", PixelFormat::grey_alpha}};
  PUMICE_CHECK(formats.contains(name), "there is no pixel format '{}'", name);
  return formats.at(name);
}

}  // namespace
}  // namespace pumice::c

namespace c = pumice::c;

pumice_status pumice_image_load(const char* path, const pumice_image_options* options, pumice_image** image) {
  const auto load = [&](const auto& known) { return pumice::load_image(c::required(path, "path"), known); };
  return c::create(image, [&] { return c::read_image(options, load); });
}

pumice_status pumice_image_decode(const void* data, size_t bytes, const pumice_image_options* options,
                                  pumice_image** image) {
  const auto decode = [&](const auto& known) { return pumice::decode_image(c::required(data, "data"), bytes, known); };
  return c::create(image, [&] { return c::read_image(options, decode); });
}

pumice_status pumice_image_from_pixels(const void* top_row, int32_t width, int32_t height, const char* format,
                                       ptrdiff_t row_bytes, pumice_image** image) {
  return c::create(image, [&] {
    return pumice_image{pumice::Image::from_pixels(c::required(top_row, "top_row"), width, height,
                                                   c::format_named(c::required(format, "format")), row_bytes)};
  });
}

const char* pumice_image_notice(const pumice_image* image) { return image != nullptr ? image->notice.c_str() : ""; }

void pumice_image_free(pumice_image* image) { delete image; }
