#include "models/florence2/jobs/file_id.h"

#include <zlib.h>

#include <algorithm>
#include <utility>

#include <fmt/core.h>
#include <pumice/error.h>

#include "core/platform/file.h"

namespace pumice::florence2::jobs {
namespace {

FileId identify_by_ends(const std::string& path) {
  constexpr std::uint64_t end_bytes = 32 << 10;
  if (!platform::is_file(path)) return {};
  platform::File file = platform::File::for_reading(path);
  const std::uint64_t size = file.size();
  std::string ends;
  file.read_up_to(ends, std::min(size, end_bytes));
  if (size > 2 * end_bytes) file.seek(size - end_bytes);
  file.read_up_to(ends, std::min(size, 2 * end_bytes));
  FileId id{fmt::format("{}-{:08x}", size, extend_crc32(0, ends)), ""};
  const bool may_be_uncompressed = ends.starts_with("BM") || ends.starts_with("II") || ends.starts_with("MM");
  if (may_be_uncompressed && size > ends.size()) id.time = fmt::format("{:x}", platform::modification_time(path));
  return id;
}

std::string checksum_of_file(const std::string& path) {
  platform::File file = platform::File::for_reading(path);
  std::uint32_t checksum = 0;
  std::string piece;
  do {
    piece.clear();
    file.read_up_to(piece, std::size_t{1} << 18);
    checksum = extend_crc32(checksum, piece);
  } while (!piece.empty());
  return fmt::format("{:08x}", checksum);
}

}  // namespace

std::uint32_t extend_crc32(std::uint32_t checksum, std::string_view bytes) {
  return crc32_z(checksum, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

FileIdentifier::FileIdentifier(std::string path) : path_(std::move(path)) {
  try {
    ends_ = identify_by_ends(path_);
  } catch (const Error&) {
    return;  // Loading the image will report it.
  }
}

FileId FileIdentifier::id() {
  if (ends_.time.empty()) return ends_;
  try {
    if (!whole_checksum_) whole_checksum_ = checksum_of_file(path_);
  } catch (const Error&) {
    return {};
  }
  return {ends_.contents + "-" + *whole_checksum_, ends_.time};
}

bool FileIdentifier::matches(const FileId& recorded) {
  if (ends_.contents.empty() || !recorded.contents.starts_with(ends_.contents)) return false;
  return recorded.time == ends_.time || recorded.contents == id().contents;
}

}  // namespace pumice::florence2::jobs
