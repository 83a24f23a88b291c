#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <pumice/export.h>
#include <nlohmann/json.hpp>

namespace pumice::formats {

using Json = nlohmann::json;

inline constexpr std::size_t max_json_bytes = std::size_t{32} << 20;
inline constexpr int max_json_depth = 64;

/// Throws `invalid_file`, naming `source`, for text that is malformed, too long, too deep or not an object.
/// Python's NaN and Infinity, which configs contain, are read as null.
PUMICE_API Json parse_json(std::string_view text, const std::string& source);

PUMICE_API Json read_json(const std::string& path);

/// The member of that name; null when there is none, or `object` is no object.
PUMICE_API const Json& member(const Json& object, const char* name);

}  // namespace pumice::formats
