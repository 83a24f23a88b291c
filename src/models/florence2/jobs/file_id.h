#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace pumice::florence2::jobs {

/// The CRC-32 of what `checksum` covers, followed by `bytes`. That of nothing is 0.
std::uint32_t extend_crc32(std::uint32_t checksum, std::string_view bytes);

/// What a JSON line records of its image's file. It is stored, so docs/cli.md fixes its form.
struct FileId {
  std::string contents;  ///< The size and checksums. Empty for a pipe, which is never the same twice.
  std::string time;      ///< When it was modified, if `contents` needs the whole file read.
};

/// Tells a file by its contents, so that a copy is the same file, but reads as little as it can.
/// Any change to a compressed image shows in its size or at its ends. A BMP or TIFF can change in the middle alone,
/// so it is read whole unless its ends and its time are both as recorded.
class FileIdentifier {
 public:
  /// Reads the file's ends. One that cannot be read matches nothing.
  explicit FileIdentifier(std::string path);

  FileId id();
  bool matches(const FileId& recorded);

 private:
  std::string path_;
  FileId ends_;
  std::optional<std::string> whole_checksum_;
};

}  // namespace pumice::florence2::jobs
