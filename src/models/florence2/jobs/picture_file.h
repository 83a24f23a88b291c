#pragma once

// A picture's PNG file carries a mark of the image that it shows, so that a job replaces only its own work.

#include <optional>
#include <string>

#include <pumice/image.h>

namespace pumice::florence2::jobs {

/// `source` is the image's path from the picture's folder. Only its checksum is stored.
std::string picture_mark(const std::string& source);

/// Nothing for a file that `save_picture` did not write, or that cannot be read.
std::optional<std::string> read_picture_mark(const std::string& path);

void save_picture(const std::string& path, const Image& image, const std::string& mark);

}  // namespace pumice::florence2::jobs
