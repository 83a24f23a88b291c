#include "image/tiff_file.h"

#include <cstdarg>
#include <cstdio>
#include <memory>

#include "core/check.h"

namespace pumice::image {

TiffFile::TiffFile(std::string_view file) : file_(file) {
  const auto write = [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; };
  const auto close = [](thandle_t) { return 0; };
  const auto size = [](thandle_t self) { return toff_t{static_cast<TiffFile*>(self)->file_.size()}; };
#if TIFFLIB_VERSION >= 20221213
  const auto keep_first = [](TIFF*, void* self, const char*, const char* format, va_list arguments) {
    auto& message = static_cast<TiffFile*>(self)->message_;
    if (message[0] == '\0') std::vsnprintf(message.data(), message.size(), format, arguments);
    return 1;
  };
  const auto ignore = [](TIFF*, void*, const char*, const char*, va_list) { return 1; };
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(TIFFOpenOptionsAlloc(),
                                                                                 TIFFOpenOptionsFree);
  if (!options) fail(ErrorKind::out_of_memory, "cannot start the TIFF decoder");
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_first, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), ignore, nullptr);
  handle_ = TIFFClientOpenExt("TIFF", "rm", this, read, write, seek, close, size, nullptr, nullptr, options.get());
#else
  // Before 4.5, libtiff has only handlers for the whole process.
  [[maybe_unused]] static const auto silenced =
      std::array{TIFFSetErrorHandler(nullptr), TIFFSetWarningHandler(nullptr)};
  handle_ = TIFFClientOpen("TIFF", "rm", this, read, write, seek, close, size, nullptr, nullptr);
#endif
  if (handle_ == nullptr) reject();
}

TiffFile::~TiffFile() { TIFFClose(handle_); }

void TiffFile::reject() const {
  fail(ErrorKind::invalid_file, "bad TIFF image: the file is truncated or damaged{}{}", message_[0] == '\0' ? "" : ": ",
       message_.data());
}

tmsize_t TiffFile::read(thandle_t self, void* destination, tmsize_t bytes) {
  TiffFile& tiff = *static_cast<TiffFile*>(self);
  if (tiff.position_ >= tiff.file_.size()) return 0;
  const std::size_t copied = tiff.file_.copy(static_cast<char*>(destination), bytes, tiff.position_);
  tiff.position_ += copied;
  return static_cast<tmsize_t>(copied);
}

toff_t TiffFile::seek(thandle_t self, toff_t offset, int whence) {
  TiffFile& tiff = *static_cast<TiffFile*>(self);
  return tiff.position_ = offset + (whence == SEEK_CUR ? tiff.position_ : whence == SEEK_END ? tiff.file_.size() : 0);
}

}  // namespace pumice::image
