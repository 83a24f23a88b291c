#include "models/florence2/jobs/picture_file.h"

#include <fmt/core.h>
#include <pumice/error.h>

#include "core/platform/file.h"
#include "image/png_writer.h"
#include "models/florence2/jobs/file_id.h"

namespace pumice::florence2::jobs {
namespace {

/// PNG's signature and IHDR chunk, which the mark's chunk follows.
constexpr std::size_t png_header_bytes = 33;
constexpr std::size_t chunk_length_bytes = 4, mark_bytes = 8;
/// A chunk's type, and its keyword with the terminator.
constexpr std::string_view mark_opening{"tEXtPumice source\0", 18};

std::string big_endian(std::uint32_t value) {
  std::string bytes;
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(value >> shift);
  return bytes;
}

}  // namespace

std::string picture_mark(const std::string& source) { return fmt::format("{:08x}", extend_crc32(0, source)); }

std::optional<std::string> read_picture_mark(const std::string& path) {
  constexpr std::size_t opening_at = png_header_bytes + chunk_length_bytes, mark_at = opening_at + mark_opening.size();
  if (!platform::is_file(path)) return std::nullopt;
  std::string start;
  try {
    platform::File::for_reading(path).read_up_to(start, mark_at + mark_bytes);
  } catch (const Error&) {
    return std::nullopt;
  }
  if (start.size() < mark_at || start.substr(opening_at, mark_opening.size()) != mark_opening) return std::nullopt;
  return start.substr(mark_at);
}

void save_picture(const std::string& path, const Image& image, const std::string& mark) {
  constexpr std::size_t chunk_type_bytes = 4;
  const std::string file = image::encode_png(image), chunk = std::string(mark_opening) + mark;
  const std::string_view png = file;
  platform::make_parent_folders(path);
  platform::write_file(path, {png.substr(0, png_header_bytes), big_endian(chunk.size() - chunk_type_bytes), chunk,
                              big_endian(extend_crc32(0, chunk)), png.substr(png_header_bytes)});
}

}  // namespace pumice::florence2::jobs
