#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

namespace pumice::io {

using Json = nlohmann::json;

inline constexpr std::size_t max_json_file_bytes = std::size_t{16} << 20;
inline constexpr int max_json_depth = 64;

/// Throws `invalid_file`, naming `source`, for text that is malformed or nested too deeply.
/// Python's NaN and Infinity, which configs contain, are read as null.
Json parse_json(std::string_view text, const std::string& source);

/// Also throws for a file that is missing, too large, or not a JSON object.
Json read_json(const std::string& path);

}  // namespace pumice::io
