#pragma once

#include <tiffio.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace pumice::image {

/// libtiff's handle on the first page of a file in memory. It prints nothing.
class TiffFile {
 public:
  explicit TiffFile(std::string_view file);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile();

  TIFF* handle() const { return handle_; }

  /// A single-valued tag, or its default, or else `fallback`. T must be the tag's own type.
  template <class T>
  T field(std::uint32_t tag, T fallback = 0) const {
    TIFFGetFieldDefaulted(handle_, tag, &fallback);
    return fallback;
  }

  /// Throws, with libtiff's first complaint.
  [[noreturn]] void reject() const;

 private:
  static tmsize_t read(thandle_t self, void* destination, tmsize_t bytes);
  static toff_t seek(thandle_t self, toff_t offset, int whence);

  std::string_view file_;
  std::uint64_t position_ = 0;
  std::array<char, 200> message_{};
  TIFF* handle_ = nullptr;
};

}  // namespace pumice::image
