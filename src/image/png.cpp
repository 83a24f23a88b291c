#include <png.h>

#include <array>
#include <charconv>
#include <cstdio>
#include <cstring>

#include "core/check.h"
#include "core/memory.h"
#include "image/bytes.h"
#include "image/codecs.h"
#include "image/orientation.h"

namespace pumice::image {
namespace {

/// ImageMagick keeps EXIF in a text chunk: three lines of heading, then lines of hex digits.
std::string decode_raw_profile(std::string_view text) {
  for (int line = 0; line < 3; ++line) text.remove_prefix(text.find('\n') + 1);
  std::string digits(text), bytes;
  std::erase(digits, '\n');
  for (std::size_t at = 0; at + 2 <= digits.size(); at += 2) {
    unsigned char byte = 0;
    if (std::from_chars(&digits[at], &digits[at] + 2, byte, 16).ec != std::errc()) break;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

class PngReader {
 public:
  explicit PngReader(std::string_view file) : unread_(file) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&codec_, &info_, nullptr); }

  DecodedImage read(const ImageOptions& options) {
    call([&] { read_header(); });
    DecodedImage decoded{
        allocate_image(png_get_image_width(codec_, info_), png_get_image_height(codec_, info_), options)};
    decoded.sample_bits = png_get_bit_depth(codec_, info_);
    call([&] { read_pixels(decoded); });
    // The orientation may follow the pixels. Damage there loses nothing else.
    completes(on_error_, [&] { png_read_end(codec_, info_); });
    decoded.orientation = stated_orientation(exif(), text_chunk("XML:com.adobe.xmp"));
    return decoded;
  }

 private:
  template <class Calls>
  void call(const Calls& calls) {
    if (!completes(on_error_, calls)) fail(ErrorKind::invalid_file, "bad PNG image: {}", message_.data());
  }

  static void on_error(png_structp codec, png_const_charp message) {
    auto& reader = *static_cast<PngReader*>(png_get_error_ptr(codec));
    std::snprintf(reader.message_.data(), reader.message_.size(), "%s", message);
    std::longjmp(reader.on_error_, 1);
  }

  static void on_read(png_structp codec, png_bytep destination, std::size_t bytes) {
    std::string_view& unread = static_cast<PngReader*>(png_get_io_ptr(codec))->unread_;
    if (bytes > unread.size()) png_error(codec, "the file is truncated");
    unread.remove_prefix(unread.copy(reinterpret_cast<char*>(destination), bytes));
  }

  void read_header() {
    codec_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, [](png_structp, png_const_charp) {});
    info_ = png_create_info_struct(codec_);
    if (info_ == nullptr) fail(ErrorKind::out_of_memory, "cannot start the PNG decoder");
    png_set_read_fn(codec_, this, on_read);
    png_set_user_limits(codec_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // allocate_image applies ours
    png_set_chunk_cache_max(codec_, 32);                            // each text chunk may inflate to 8 MB
    png_read_info(codec_, info_);
  }

  void read_pixels(DecodedImage& decoded) {
    png_set_expand(codec_);
    png_set_strip_16(codec_);
    png_set_gray_to_rgb(codec_);
    const int passes = png_set_interlace_handling(codec_);
    png_read_update_info(codec_, info_);
    Image& image = decoded.image;
    const bool has_alpha = png_get_channels(codec_, info_) == 4;
    const std::size_t row_bytes = png_get_rowbytes(codec_, info_);
    PUMICE_ASSERT(row_bytes == std::size_t{has_alpha ? 4U : 3U} * image.width());
    // Each pass of an interlaced image adds to the rows of those before, so all are kept.
    const std::size_t rgba_rows = passes > 1 ? image.height() : 1;
    if (has_alpha) {
      allocate_alpha(decoded);
      rgba_ = allocate_host(rgba_rows * row_bytes);
    }
    for (int pass = 1; pass <= passes; ++pass) {
      for (int y = 0; y < image.height(); ++y) {
        std::uint8_t* const row =
            has_alpha ? reinterpret_cast<std::uint8_t*>(rgba_.get()) + y % rgba_rows * row_bytes : image_row(image, y);
        png_read_row(codec_, row, nullptr);
        if (has_alpha && pass == passes) store_rgba(decoded, 0, y, row, image.width());
      }
    }
  }

  std::string exif() const {
    png_uint_32 bytes = 0;
    png_bytep data = nullptr;
    png_get_eXIf_1(codec_, info_, &bytes, &data);
    return bytes > 0 ? std::string(as_text(data, bytes)) : decode_raw_profile(text_chunk("Raw profile type exif"));
  }

  std::string_view text_chunk(const char* key) const {
    png_textp texts = nullptr;
    const int count = png_get_text(codec_, info_, &texts, nullptr);
    for (int i = 0; i < count; ++i) {
      if (std::strcmp(texts[i].key, key) == 0) return texts[i].text;
    }
    return {};
  }

  std::string_view unread_;
  png_structp codec_ = nullptr;
  png_infop info_ = nullptr;
  std::shared_ptr<std::byte> rgba_;  // A member, since an error jumps out of read_pixels.
  std::jmp_buf on_error_{};
  std::array<char, 200> message_{};
};

}  // namespace

DecodedImage decode_png(std::string_view file, const ImageOptions& options) { return PngReader(file).read(options); }

}  // namespace pumice::image
