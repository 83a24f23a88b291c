#include "models/florence2/jobs/file_kinds.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "core/platform/path.h"
#include "core/text.h"
#include "core/utf8.h"
#include "image/signature.h"

namespace pumice::florence2::jobs {
namespace {

std::string extension_of(const std::string& path) {
  return lower_case(platform::to_text(platform::to_path(path).extension()));
}

std::string kind_in_words(const std::string& path, platform::FileKind kind) {
  if (kind == platform::FileKind::folder) return "subfolder(s) (--recursive looks in them)";
  if (kind == platform::FileKind::other) return "pipe(s) or device(s)";
  const std::string extension = extension_of(path);
  if (extension.empty()) return "with no extension";
  return is_camera_raw_name(path) ? extension + " (camera raw)" : extension;
}

}  // namespace

bool is_camera_raw_name(const std::string& path) {
  static const std::set<std::string> raw = {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff",
                                            ".gpr", ".iiq", ".k25", ".kdc", ".mef", ".mos", ".mrw", ".nef", ".nrw",
                                            ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"};
  return raw.contains(extension_of(path));
}

bool is_image_name(const std::string& path) {
  static const std::set<std::string> images = {".jpg", ".jpeg", ".png",  ".webp", ".bmp", ".tif",  ".tiff",
                                               ".gif", ".heic", ".heif", ".avif", ".jxl", ".jfif", ".jpe"};
  return images.contains(extension_of(path));
}

bool looks_like_image(const std::string& path, platform::FileKind kind) {
  const std::string extension = extension_of(path);
  if (kind == platform::FileKind::other) return false;  // opening a pipe would wait for ever
  if (is_image_name(path)) return true;
  return extension != ".txt" && !is_camera_raw_name(path) && image::has_image_signature(path);
}

void PassedOver::add(const std::string& path, platform::FileKind kind) {
  if (const std::string words = kind_in_words(path, kind); words != ".txt") ++counts_[words];
}

std::string PassedOver::summary() const {
  constexpr std::size_t most_kinds = 20;
  if (counts_.empty()) return {};
  std::vector<std::pair<std::string, std::size_t>> kinds(counts_.begin(), counts_.end());
  std::stable_sort(kinds.begin(), kinds.end(), [](const auto& a, const auto& b) { return a.second > b.second; });
  std::size_t others = 0;
  for (; kinds.size() > most_kinds; kinds.pop_back()) others += kinds.back().second;
  if (others > 0) kinds.emplace_back("of other kinds", others);
  return "passed over " + join(kinds, [](const auto& kind) { return fmt::format("{} {}", kind.second, kind.first); });
}

}  // namespace pumice::florence2::jobs
