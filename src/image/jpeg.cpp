#include <array>
#include <cstdio>
#include <vector>

// jpeglib.h needs FILE, and jerror.h needs jpeglib.h.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "core/check.h"
#include "image/bytes.h"
#include "image/codecs.h"
#include "image/orientation.h"

namespace pumice::image {
namespace {

class JpegReader {
 public:
  JpegReader() {
    codec_.err = jpeg_std_error(&errors_);
    codec_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    progress_.progress_monitor = on_progress;
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&codec_); }

  DecodedImage read(std::string_view file, const ImageOptions& options) {
    call([&] {
      jpeg_create_decompress(&codec_);
      codec_.progress = &progress_;
      jpeg_mem_src(&codec_, reinterpret_cast<const unsigned char*>(file.data()), file.size());
      jpeg_save_markers(&codec_, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&codec_, TRUE);
    });
    DecodedImage result{allocate_image(codec_.image_width, codec_.image_height, options),
                        stated_orientation(marker("Exif"), marker("http://ns.adobe.com/xap/1.0/"))};
    const bool has_inks = codec_.num_components == 4;
    codec_.out_color_space = has_inks ? JCS_CMYK : JCS_RGB;
    std::vector<std::uint8_t> inks(has_inks ? std::size_t{4} * codec_.image_width : 0);
    call([&] {
      only_end_marker_may_be_missing_ = jpeg_has_multiple_scans(&codec_) == FALSE && codec_.arith_code == FALSE;
      jpeg_start_decompress(&codec_);
      while (codec_.output_scanline < codec_.output_height) {
        std::uint8_t* const row = image_row(result.image, codec_.output_scanline);
        JSAMPROW target = has_inks ? inks.data() : row;
        jpeg_read_scanlines(&codec_, &target, 1);
        if (has_inks) inks_to_rgb(inks, row);
      }
    });
    return result;
  }

 private:
  /// Each scan of a progressive file passes over the whole image. Encoders write about ten.
  static constexpr int max_scans = 500;

  template <class Calls>
  void call(const Calls& calls) {
    if (!completes(on_error_, calls)) fail(ErrorKind::invalid_file, "bad JPEG image: {}", message_.data());
  }

  [[noreturn]] void stop(const char* message) {
    std::snprintf(message_.data(), message_.size(), "%s", message);
    std::longjmp(on_error_, 1);
  }

  static JpegReader& reader_of(j_common_ptr codec) { return *static_cast<JpegReader*>(codec->client_data); }

  static void on_error(j_common_ptr codec) {
    std::array<char, JMSG_LENGTH_MAX> message{};
    codec->err->format_message(codec, message.data());
    reader_of(codec).stop(message.data());
  }

  /// Like Pillow, this lets damaged data pass, but not a file that ends before its pixels do.
  /// At the end libjpeg warns, makes up an end marker, and warns again if it needed more than that.
  static void on_message(j_common_ptr codec, int level) {
    JpegReader& reader = reader_of(codec);
    if (level >= 0) return;
    const bool at_end = codec->err->msg_code == JWRN_JPEG_EOF;
    if (reader.passed_end_ || (at_end && !reader.only_end_marker_may_be_missing_)) reader.stop("the file is truncated");
    reader.passed_end_ = at_end;
  }

  static void on_progress(j_common_ptr codec) {
    JpegReader& reader = reader_of(codec);
    if (reader.codec_.input_scan_number > max_scans) reader.stop("it has more than 500 scans");
  }

  /// Adobe's programs store the inks inverted, and every other writer follows them.
  static void inks_to_rgb(const std::vector<std::uint8_t>& inks, std::uint8_t* rgb) {
    for (std::size_t at = 0; at < inks.size(); at += 4) {
      for (std::size_t channel = 0; channel < 3; ++channel) {
        *rgb++ = subtract_ink(255 - inks[at + channel], 255 - inks[at + 3]);
      }
    }
  }

  std::string_view marker(std::string_view signature) const {
    for (jpeg_saved_marker_ptr saved = codec_.marker_list; saved != nullptr; saved = saved->next) {
      const std::string_view contents = as_text(saved->data, saved->data_length);
      if (contents.starts_with(signature)) return contents;
    }
    return {};
  }

  jpeg_decompress_struct codec_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf on_error_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
  bool only_end_marker_may_be_missing_ = false;
  bool passed_end_ = false;
};

}  // namespace

DecodedImage decode_jpeg(std::string_view file, const ImageOptions& options) {
  return JpegReader().read(file, options);
}

}  // namespace pumice::image
