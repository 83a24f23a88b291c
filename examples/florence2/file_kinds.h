#pragma once

// Which of a folder's files are images, and a tally of the rest.

#include <filesystem>
#include <map>
#include <string>

namespace pumice::cli {

/// By its name. Most such files start as a TIFF does, but their first page is a preview.
bool is_camera_raw_name(const std::filesystem::path& path);

/// By its name, so that a damaged or unsupported image is reported; else by its first bytes.
bool looks_like_image(const std::filesystem::directory_entry& entry);

/// Counts what a listing leaves out, by kind.
class PassedOver {
 public:
  /// A .txt file is not counted: it is a sidecar.
  void add(const std::filesystem::directory_entry& entry);
  /// "passed over 3 .pdf, 1 .mp4", commonest first. Empty when there is nothing to say.
  std::string summary() const;

 private:
  std::map<std::string, std::size_t> counts_;
};

}  // namespace pumice::cli
