#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <vector>

#include "core/check.h"
#include "core/memory.h"
#include "image/bytes.h"
#include "image/codecs.h"
#include "image/signature.h"
#include "image/tiff_file.h"

// libtiff's own RGBA reader multiplies by alpha and knows no floats, so the usual colour models are converted here.

namespace pumice::image {
namespace {

/// How a TIFF's samples make a colour.
class TiffColours {
 public:
  /// A pixel's samples as bytes: its colour channels, then alpha if it has any.
  using Samples = std::array<int, 5>;

  explicit TiffColours(const TiffFile& tiff)
      : model_(tiff.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC)),
        bits_(tiff.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE)),
        format_(tiff.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT)) {
    if (model_ == PHOTOMETRIC_YCBCR && tiff.field<std::uint16_t>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
        tiff.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_CONTIG) {
      TIFFSetField(tiff.handle(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
      model_ = PHOTOMETRIC_RGB;
    }
    if (model_ == PHOTOMETRIC_PALETTE &&
        (bits_ > 8 || TIFFGetField(tiff.handle(), TIFFTAG_COLORMAP, &palette_[0], &palette_[1], &palette_[2]) == 0)) {
      tiff.reject();
    }
    std::uint16_t extras = 0;
    std::uint16_t* kinds = nullptr;
    TIFFGetFieldDefaulted(tiff.handle(), TIFFTAG_EXTRASAMPLES, &extras, &kinds);
    const int extra = extras > 0 ? kinds[0] : EXTRASAMPLE_UNSPECIFIED;
    premultiplied_ = extra == EXTRASAMPLE_ASSOCALPHA && (model_ == PHOTOMETRIC_RGB || model_ == PHOTOMETRIC_MINISBLACK);
    // In 32 bits, 1 may mean opaque or all but transparent.
    has_alpha_ = extra != EXTRASAMPLE_UNSPECIFIED && bits_ < 32 &&
                 tiff.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL) > colour_samples();
  }

  bool known() const {
    const bool known_bits = format_ == SAMPLEFORMAT_IEEEFP ? bits_ == 32 : bits_ <= 32 && std::has_single_bit(bits_);
    return known_bits && (model_ <= PHOTOMETRIC_PALETTE || model_ == PHOTOMETRIC_SEPARATED);
  }

  int bits() const { return bits_; }
  bool has_alpha() const { return has_alpha_; }
  int colour_samples() const { return model_ == PHOTOMETRIC_SEPARATED ? 4 : model_ == PHOTOMETRIC_RGB ? 3 : 1; }
  int samples_used() const { return colour_samples() + (has_alpha_ || premultiplied_ ? 1 : 0); }

  /// 32-bit samples have no agreed range, so they are clipped, as in Pillow, and counted in `clipped`.
  int sample(const std::byte* row, std::size_t index, std::int64_t& clipped) const {
    if (bits_ <= 8) {
      const int value = packed_value(row, index, bits_);
      return model_ == PHOTOMETRIC_PALETTE || bits_ == 8 ? value : value * 255 / ((1 << bits_) - 1);
    }
    if (bits_ == 16 && format_ == SAMPLEFORMAT_INT) return std::max<int>(load<std::int16_t>(row, index), 0) >> 7;
    if (bits_ == 16) return load<std::uint16_t>(row, index) >> 8;
    const double value = format_ == SAMPLEFORMAT_IEEEFP ? double{load<float>(row, index)}
                         : format_ == SAMPLEFORMAT_INT  ? static_cast<double>(load<std::int32_t>(row, index))
                                                        : static_cast<double>(load<std::uint32_t>(row, index));
    if (value < 0 || value >= 256) ++clipped;
    return value > 0 ? static_cast<int>(std::min(value, 255.0)) : 0;
  }

  int channel(const Samples& samples, std::size_t index) const {
    switch (model_) {
      case PHOTOMETRIC_MINISWHITE: return 255 - samples[0];
      case PHOTOMETRIC_PALETTE: return palette_[index][samples[0]] >> 8;
      case PHOTOMETRIC_SEPARATED: return subtract_ink(samples[index], samples[3]);
      case PHOTOMETRIC_MINISBLACK: return unmultiplied(samples[0], samples[1]);
      default: return unmultiplied(samples[index], samples[3]);
    }
  }

 private:
  int unmultiplied(int colour, int alpha) const {
    if (!premultiplied_) return colour;
    return alpha == 0 ? 0 : std::min(colour * 255 / alpha, 255);
  }

  template <class T>
  static T load(const std::byte* row, std::size_t index) {
    T value;
    std::memcpy(&value, row + index * sizeof(T), sizeof(T));
    return value;
  }

  std::uint16_t model_;
  std::uint16_t bits_;
  std::uint16_t format_;
  bool premultiplied_ = false;
  bool has_alpha_ = false;
  std::array<std::uint16_t*, 3> palette_{};
};

/// Reads an image's tiles, or its strips, which are tiles as wide as the image.
class TiffBlocks {
 public:
  TiffBlocks(const TiffFile& tiff, const Image& image)
      : tiff_(tiff),
        tiled_(TIFFIsTiled(tiff.handle()) != 0),
        planar_(tiff.field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE),
        samples_(tiff.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL)),
        width_(tiled_ ? tiff.field<std::uint32_t>(TIFFTAG_TILEWIDTH) : image.width()),
        height_(tiff.field<std::uint32_t>(tiled_ ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP)),
        row_bytes_(tiled_ ? TIFFTileRowSize(tiff.handle()) : TIFFScanlineSize(tiff.handle())),
        bytes_(tiled_ ? TIFFTileSize(tiff.handle()) : TIFFStripSize(tiff.handle())) {
    // Room for four 32-bit samples a pixel, and for a small image in a large tile.
    const auto most = static_cast<std::int64_t>(image.pixels().size() * 6 + (std::size_t{64} << 20));
    if (width_ == 0 || height_ == 0 || row_bytes_ <= 0 || bytes_ <= 0 || bytes_ > most) tiff.reject();
  }

  void read(const TiffColours& colours, DecodedImage& decoded) {
    const Image& image = decoded.image;
    if (samples_ < colours.samples_used()) tiff_.reject();
    if (colours.has_alpha()) allocate_alpha(decoded);
    decoded.sample_bits = colours.bits();
    planes_.resize(planar_ ? colours.samples_used() : 1);
    for (auto& plane : planes_) plane = allocate_host(bytes_);
    for (std::int64_t top = 0; top < image.height(); top += height_) {
      const std::int64_t rows = std::min(height_, image.height() - top);
      for (std::int64_t left = 0; left < image.width(); left += width_) {
        read_block(left, top, rows);
        for (std::int64_t y = 0; y < rows; ++y) convert_row(colours, y, left, top, decoded);
      }
    }
  }

 private:
  void read_block(std::uint32_t left, std::uint32_t top, std::int64_t rows) {
    TIFF* const handle = tiff_.handle();
    for (std::size_t index = 0; index < planes_.size(); ++index) {
      const auto plane = static_cast<std::uint16_t>(index);
      void* const data = planes_[plane].get();
      const tmsize_t got = tiled_
                               ? TIFFReadEncodedTile(handle, TIFFComputeTile(handle, left, top, 0, plane), data, bytes_)
                               : TIFFReadEncodedStrip(handle, TIFFComputeStrip(handle, top, plane), data, bytes_);
      if (got < rows * row_bytes_) tiff_.reject();
    }
  }

  /// Row `y` of the block whose corner is at (left, top).
  void convert_row(const TiffColours& colours, std::int64_t y, std::int64_t left, std::int64_t top,
                   DecodedImage& decoded) const {
    const std::int64_t pixels = std::min(width_, decoded.image.width() - left);
    const std::int64_t first = (top + y) * decoded.image.width() + left;
    std::uint8_t* rgb = image_row(decoded.image, top + y) + 3 * left;
    const int used = colours.samples_used();
    for (std::int64_t x = 0; x < pixels; ++x) {
      TiffColours::Samples samples{};
      for (int i = 0; i < used; ++i) {
        samples[i] = colours.sample(planes_[planar_ ? i : 0].get() + y * row_bytes_, planar_ ? x : x * samples_ + i,
                                    decoded.clipped_samples);
      }
      for (std::size_t i = 0; i < 3; ++i) *rgb++ = static_cast<std::uint8_t>(colours.channel(samples, i));
      if (decoded.alpha) decoded.alpha.get()[first + x] = static_cast<std::uint8_t>(samples[used - 1]);
    }
  }

  const TiffFile& tiff_;
  bool tiled_;
  bool planar_;
  int samples_;
  std::int64_t width_;
  std::int64_t height_;
  std::int64_t row_bytes_;
  std::int64_t bytes_;
  std::vector<std::shared_ptr<std::byte>> planes_;
};

/// For YCbCr, Lab and the like. Asking for the stored orientation keeps libtiff from flipping the rows.
Image convert_with_libtiff(const TiffFile& tiff, int width, int height, int orientation) {
  std::array<char, 1024> cause{};
  if (TIFFRGBAImageOK(tiff.handle(), cause.data()) == 0) {
    fail(ErrorKind::unsupported, "unsupported TIFF image: {}", cause.data());
  }
  std::vector<std::uint32_t> pixels(static_cast<std::size_t>(width) * height);
  if (TIFFReadRGBAImageOriented(tiff.handle(), width, height, pixels.data(), orientation, 1) == 0) tiff.reject();
  return Image::from_pixels(pixels.data(), width, height, PixelFormat::rgba);
}

/// Most cameras' raw files are TIFFs whose first page is a preview. DNG has a tag, and Canon a mark after the header;
/// the others keep the photograph in a subdirectory.
bool is_camera_raw(const TiffFile& tiff, std::string_view file) {
  // An ordinary TIFF may have its pixels at byte 8, but then its directory does not follow at 16.
  const bool has_canon_mark = file.starts_with({"II*\0\x10\0\0\0CR", 10});
  std::uint8_t* version = nullptr;
  std::uint16_t subdirectories = 0;
  std::uint64_t* offsets = nullptr;
  return TIFFGetField(tiff.handle(), TIFFTAG_DNGVERSION, &version) != 0 || has_canon_mark ||
         ((tiff.field<std::uint32_t>(TIFFTAG_SUBFILETYPE) & FILETYPE_REDUCEDIMAGE) != 0 &&
          TIFFGetField(tiff.handle(), TIFFTAG_SUBIFD, &subdirectories, &offsets) != 0);
}

}  // namespace

DecodedImage decode_tiff(std::string_view file, const ImageOptions& options) {
  const TiffFile tiff(file);
  if (is_camera_raw(tiff, file)) fail(ErrorKind::unsupported, "{}", camera_raw_refusal);
  Image image = allocate_image(tiff.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
                               tiff.field<std::uint32_t>(TIFFTAG_IMAGELENGTH), options);
  const int orientation = tiff.field<std::uint16_t>(TIFFTAG_ORIENTATION);
  const TiffColours colours(tiff);
  TiffBlocks blocks(tiff, image);
  if (!colours.known()) return {convert_with_libtiff(tiff, image.width(), image.height(), orientation), orientation};
  DecodedImage decoded{image, orientation};
  blocks.read(colours, decoded);
  return decoded;
}

}  // namespace pumice::image
