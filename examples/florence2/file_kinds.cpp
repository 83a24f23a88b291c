#include "florence2/file_kinds.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "core/text.h"
#include "core/utf8.h"
#include "image/signature.h"

namespace pumice::cli {
namespace {

std::string extension_of(const std::filesystem::path& path) { return lower_case(path.extension().string()); }

std::string kind_of(const std::filesystem::directory_entry& entry) {
  std::error_code ignored;
  if (entry.is_directory(ignored)) return "subfolder(s) (--recursive looks in them)";
  if (entry.is_other(ignored)) return "pipe(s) or device(s)";
  const std::string extension = extension_of(entry.path());
  if (extension.empty()) return "with no extension";
  return is_camera_raw_name(entry.path()) ? extension + " (camera raw)" : extension;
}

}  // namespace

bool is_camera_raw_name(const std::filesystem::path& path) {
  static const std::set<std::string> raw = {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff",
                                            ".gpr", ".iiq", ".k25", ".kdc", ".mef", ".mos", ".mrw", ".nef", ".nrw",
                                            ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"};
  return raw.contains(extension_of(path));
}

bool looks_like_image(const std::filesystem::directory_entry& entry) {
  static const std::set<std::string> images = {".jpg",  ".jpeg", ".png",  ".webp", ".bmp",  ".tif",
                                               ".tiff", ".gif",  ".heic", ".heif", ".avif", ".jxl"};
  const std::string extension = extension_of(entry.path());
  std::error_code ignored;
  if (entry.is_other(ignored)) return false;  // opening a pipe would wait for ever
  if (images.contains(extension)) return true;
  return extension != ".txt" && !is_camera_raw_name(entry.path()) && image::has_image_signature(entry.path().string());
}

void PassedOver::add(const std::filesystem::directory_entry& entry) {
  if (const std::string kind = kind_of(entry); kind != ".txt") ++counts_[kind];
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

}  // namespace pumice::cli
