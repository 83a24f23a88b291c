#pragma once

#include <string>

#include "models/florence2/jobs/item.h"

namespace pumice::florence2::jobs {

/// These end with a line break. `index` counts the item's answers.
std::string json_line(const Item& item, std::size_t index);
std::string json_error_line(const Item& item);

/// The start of an object, up to its `image` and any `image_hex`.
std::string json_opening(const std::string& path);

/// A path's bytes in hex, which JSON carries beside one that is not UTF-8; else empty.
std::string path_bytes(const std::string& path);

}  // namespace pumice::florence2::jobs
