#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>

#include "core/arithmetic.h"
#include "core/check.h"
#include "image/bytes.h"
#include "image/codecs.h"

namespace pumice::image {
namespace {

class BmpReader {
 public:
  explicit BmpReader(std::string_view file) : file_(file) {
    const std::size_t header_bytes = field(14, 4);
    const bool is_os2 = header_bytes == 12;
    if (!is_os2 && (header_bytes < 40 || header_bytes > 124)) reject("it has no BMP header");
    if (file.size() < 14 + header_bytes) reject("the file is truncated");
    width_ = static_cast<std::int32_t>(field(18, is_os2 ? 2 : 4));
    height_ = static_cast<std::int32_t>(is_os2 ? field(20, 2) : field(22, 4));
    bits_ = static_cast<int>(field(is_os2 ? 24 : 28, 2));
    compression_ = is_os2 ? plain : field(30, 4);
    check_encoding();

    std::size_t headers_end = 14 + header_bytes;
    if (bits_ <= 8) headers_end = read_palette(headers_end, is_os2 ? 3 : 4, is_os2 ? 0 : field(46, 4));
    if (bits_ == 16) masks_ = {0x7C00, 0x03E0, 0x001F};
    if (has_masks()) masks_ = {field(54, 4), field(58, 4), field(62, 4)};
    if (has_masks() && (header_bytes >= 56 || compression_ == masked_with_alpha)) alpha_mask_ = field(66, 4);
    // Some writers leave the palette out of the offset.
    data_ = file.substr(std::min(std::max<std::size_t>(field(10, 4), headers_end), file.size()));
  }

  DecodedImage read(const ImageOptions& options) {
    image_ = allocate_image(width_, std::abs(height_), options);
    DecodedImage decoded{image_};
    if (alpha_mask_ != 0) allocate_alpha(decoded);
    if (has_runs()) {
      read_runs();
    } else {
      read_rows(decoded.alpha.get());
    }
    return decoded;
  }

 private:
  using Colour = std::array<std::uint8_t, 3>;
  static constexpr std::uint32_t plain = 0, runs_of_8 = 1, runs_of_4 = 2, masked = 3, masked_with_alpha = 6;

  [[noreturn]] static void reject(const char* cause) { fail(ErrorKind::invalid_file, "bad BMP image: {}", cause); }
  std::uint32_t field(std::size_t offset, std::size_t bytes) const { return integer_at(file_, offset, bytes); }
  bool has_masks() const { return (compression_ == masked || compression_ == masked_with_alpha) && bits_ >= 16; }
  bool has_runs() const {
    return (compression_ == runs_of_8 && bits_ == 8) || (compression_ == runs_of_4 && bits_ == 4);
  }

  void check_encoding() const {
    const bool known_bits = bits_ == 24 || (bits_ <= 32 && std::has_single_bit(static_cast<unsigned>(bits_)));
    if (known_bits && (compression_ == plain || has_masks() || has_runs())) return;
    fail(ErrorKind::unsupported, "unsupported BMP image: {} bits a pixel with compression {}", bits_, compression_);
  }

  /// Returns where the palette ends.
  std::size_t read_palette(std::size_t offset, std::size_t entry_bytes, std::size_t colours) {
    if (colours == 0) colours = std::size_t{1} << bits_;
    // An offset past the header says where the pixels start, whatever the count says.
    if (field(10, 4) > offset) colours = std::min(colours, (field(10, 4) - offset) / entry_bytes);
    for (std::size_t i = 0; i < std::min(colours, palette_.size()); ++i, offset += entry_bytes) {
      palette_[i] = unmask(field(offset, 3));
    }
    return offset;
  }

  static std::uint8_t channel(std::uint32_t pixel, std::uint32_t mask) {
    return static_cast<std::uint8_t>(mask == 0 ? 0 : std::uint64_t{pixel & mask} * 255 / mask);
  }

  Colour unmask(std::uint32_t pixel) const {
    return {channel(pixel, masks_[0]), channel(pixel, masks_[1]), channel(pixel, masks_[2])};
  }

  /// `line` counts in the file's order, which is from the bottom unless the height is negative.
  std::int64_t row_of(std::int64_t line) const { return height_ < 0 ? line : height_ - 1 - line; }

  void put(std::int64_t x, std::int64_t line, const Colour& colour) {
    if (x >= width_) return;
    std::copy(colour.begin(), colour.end(), image_row(image_, row_of(line)) + 3 * x);
  }

  void read_rows(std::uint8_t* alpha) {
    const std::size_t row_bytes = ceil_div(width_ * bits_, 8);
    const std::size_t stride = round_up(width_ * bits_, 32) / 8;
    const std::size_t pixel_bytes = bits_ / 8;
    if (data_.size() < stride * (image_.height() - 1) + row_bytes) reject("the file is truncated");
    for (int line = 0; line < image_.height(); ++line) {
      const std::string_view row = data_.substr(stride * line, row_bytes);
      for (int x = 0; x < width_; ++x) {
        const std::uint32_t pixel =
            bits_ <= 8 ? packed_value(row.data(), x, bits_) : integer_at(row, x * pixel_bytes, pixel_bytes);
        put(x, line, bits_ <= 8 ? palette_[pixel] : unmask(pixel));
        if (alpha != nullptr) alpha[row_of(line) * width_ + x] = channel(pixel, alpha_mask_);
      }
    }
  }

  const std::uint8_t* take(std::size_t bytes) {
    if (bytes > data_.size()) reject("the file is truncated");
    const auto* const start = reinterpret_cast<const std::uint8_t*>(data_.data());
    data_.remove_prefix(bytes);
    return start;
  }

  /// Each pair of bytes is a count and the pixels to repeat, or a zero and a command.
  void read_runs() {
    constexpr int end_of_line = 0, end_of_image = 1, move = 2;
    for (int line = 0; line < image_.height(); ++line) {
      for (int x = 0; x < width_; ++x) put(x, line, palette_[0]);
    }
    for (std::int64_t x = 0, line = 0; line < image_.height();) {
      if (data_.empty() && line == image_.height() - 1 && x >= width_) return;
      const std::uint8_t* const pair = take(2);
      if (pair[0] > 0) {
        for (int i = 0; i < pair[0]; ++i) put(x++, line, palette_[packed_value(pair + 1, i % (8 / bits_), bits_)]);
      } else if (pair[1] == end_of_line) {
        x = 0;
        ++line;
      } else if (pair[1] == end_of_image) {
        return;
      } else if (pair[1] == move) {
        const std::uint8_t* const distance = take(2);
        x += distance[0];
        line += distance[1];
      } else {
        const std::uint8_t* const literal = take(round_up(pair[1] * bits_, 16) / 8);
        for (int i = 0; i < pair[1]; ++i) put(x++, line, palette_[packed_value(literal, i, bits_)]);
      }
    }
  }

  std::string_view file_;
  std::string_view data_;
  std::int64_t width_ = 0;
  std::int64_t height_ = 0;
  int bits_ = 0;
  std::uint32_t compression_ = plain;
  std::array<std::uint32_t, 3> masks_ = {0xFF0000, 0x00FF00, 0x0000FF};
  std::uint32_t alpha_mask_ = 0;
  std::array<Colour, 256> palette_{};
  Image image_;
};

}  // namespace

DecodedImage decode_bmp(std::string_view file, const ImageOptions& options) { return BmpReader(file).read(options); }

}  // namespace pumice::image
