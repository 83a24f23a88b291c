#include <pumice/image.h>

#include <cstring>

#include "core/check.h"
#include "core/memory.h"
#include "core/platform/file.h"
#include "image/codecs.h"
#include "image/notice.h"
#include "image/orientation.h"
#include "image/signature.h"

namespace pumice {
namespace {

constexpr std::size_t signature_bytes = 18;
constexpr std::size_t max_image_file_bytes = std::size_t{4} << 30;

using ImageDecoder = image::DecodedImage (*)(std::string_view, const ImageOptions&);

ImageDecoder decoder_for(std::string_view start) {
  using std::string_view_literals::operator""sv;
  const auto has_at = [&](std::size_t at, std::string_view text) {
    return start.size() >= at && start.substr(at).starts_with(text);
  };
  if (has_at(0, "\xFF\xD8\xFF")) return image::decode_jpeg;
  if (has_at(0, "\x89PNG")) return image::decode_png;
  if (has_at(0, "RIFF") && has_at(8, "WEBP")) return image::decode_webp;
  if (has_at(0, "BM") && has_at(15, "\0\0\0"sv)) return image::decode_bmp;  // text may start with "BM" too
  for (const std::string_view tiff : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    if (has_at(0, tiff)) return image::decode_tiff;
  }
  constexpr std::string_view known = "JPEG, PNG, WebP, BMP or TIFF";
  if (start.empty()) fail(ErrorKind::invalid_file, "not an image: it is empty");
  if (has_at(0, "GIF8")) fail(ErrorKind::unsupported, "a GIF image; convert it to {}", known);
  if (has_at(4, "ftyp")) fail(ErrorKind::unsupported, "a HEIC or AVIF image, or a video; convert it to {}", known);
  fail(ErrorKind::invalid_file, "not an image: it is not {}", known);
}

/// Runs `step`, putting the file's name before any error.
template <class Step>
auto naming_file(const std::string& path, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", path, error.what());
  }
}

/// colour = round((alpha colour + (255 - alpha) background) / 255)
void flatten_onto(const std::array<std::uint8_t, 3>& background, image::DecodedImage& decoded) {
  const std::span<std::uint8_t> rgb = decoded.image.mutable_pixels();
  const std::uint8_t* alpha = decoded.alpha.get();
  for (auto colour = rgb.begin(); colour != rgb.end(); ++alpha) {
    for (const int behind : background) {
      *colour = static_cast<std::uint8_t>((*alpha * *colour + (255 - *alpha) * behind + 127) / 255);
      ++colour;
    }
  }
}

}  // namespace

Image image::allocate_image(std::int64_t width, std::int64_t height, const ImageOptions& options) {
  if (width <= 0 || height <= 0) fail(ErrorKind::invalid_file, "the image has no pixels: {}x{}", width, height);
  if (width > options.max_pixels / height) {
    fail(ErrorKind::invalid_file, "the image is too large: {}x{} passes the limit of {} pixels ({:g} megapixels)",
         width, height, options.max_pixels, static_cast<double>(options.max_pixels) / 1e6);
  }
  if (width > max_image_side || height > max_image_side) {
    fail(ErrorKind::invalid_file, "the image is too large: {}x{} passes the limit of {} a side", width, height,
         max_image_side);
  }
  return {static_cast<int>(width), static_cast<int>(height)};
}

void image::allocate_alpha(DecodedImage& decoded) {
  decoded.alpha = std::reinterpret_pointer_cast<std::uint8_t>(allocate_host(decoded.image.pixels().size() / 3));
}

void image::store_rgba(DecodedImage& decoded, std::int64_t x, std::int64_t y, const std::uint8_t* rgba,
                       std::int64_t count) {
  std::uint8_t* const rgb = image_row(decoded.image, y) + 3 * x;
  std::uint8_t* const alpha = decoded.alpha.get() + y * decoded.image.width() + x;
  for (std::int64_t i = 0; i < count; ++i) {
    std::memcpy(rgb + 3 * i, rgba + 4 * i, 3);
    alpha[i] = rgba[4 * i + 3];
  }
}

bool image::has_image_signature(const std::string& path) {
  try {
    std::string start;
    platform::File::for_reading(path).read_up_to(start, signature_bytes);
    return decoder_for(start) != nullptr;
  } catch (const Error&) {
    return false;
  }
}

Image decode_image(const void* data, std::size_t bytes, const ImageOptions& options) {
  PUMICE_CHECK(data != nullptr || bytes == 0, "decode_image: the data is null");
  const std::string_view file(static_cast<const char*>(data), bytes);
  image::DecodedImage decoded = decoder_for(file)(file, options);
  if (options.notice != nullptr) *options.notice = image::transparency_notice(decoded, options);
  if (options.background && decoded.alpha) flatten_onto(*options.background, decoded);
  if (options.notice != nullptr && options.notice->empty()) *options.notice = image::sample_range_notice(decoded);
  return options.apply_orientation ? image::turn_upright(decoded.image, decoded.orientation) : decoded.image;
}

Image load_image(const std::string& path, const ImageOptions& options) {
  platform::File file = platform::File::for_reading(path);
  std::string bytes;
  // The signature comes first, so that a large file of another kind is never read.
  file.read_up_to(bytes, signature_bytes);
  naming_file(path, [&] { return decoder_for(bytes); });
  file.read_rest(bytes, max_image_file_bytes);
  return naming_file(path, [&] { return decode_image(bytes.data(), bytes.size(), options); });
}

}  // namespace pumice
