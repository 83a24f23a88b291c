#pragma once

// Which of a folder's files are images, and a tally of the rest.

#include <map>
#include <string>

#include "core/platform/folder.h"

namespace pumice::florence2::jobs {

/// By its name. Most such files start as a TIFF does, but their first page is a preview.
bool is_camera_raw_name(const std::string& path);

bool is_image_name(const std::string& path);

/// By its name, so that a damaged or unsupported image is reported; else by its first bytes.
bool looks_like_image(const std::string& path, platform::FileKind kind);

/// Counts what a listing leaves out, by kind.
class PassedOver {
 public:
  /// A .txt file is not counted: it is a sidecar.
  void add(const std::string& path, platform::FileKind kind);
  /// "passed over 3 .pdf, 1 .mp4", commonest first. Empty when there is nothing to say.
  std::string summary() const;

 private:
  std::map<std::string, std::size_t> counts_;
};

}  // namespace pumice::florence2::jobs
