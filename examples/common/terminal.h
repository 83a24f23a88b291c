#pragma once

#include <string>
#include <string_view>

namespace pumice::cli {

/// `text` on one line and harmless to a terminal: control characters, direction overrides and bytes that are not
/// UTF-8 are written as escapes.
std::string printable(std::string_view text);
/// The same, keeping line breaks.
std::string printable_lines(std::string_view text);

/// `text` as a JSON string, quotes included, with U+FFFD for bytes that are not UTF-8.
std::string json_string(std::string_view text);

/// Writes one line to standard error.
void note(const std::string& line);

/// Puts the null device in the place of each closed standard stream, so that no file opened later takes its descriptor.
/// Writing to a closed standard output still fails.
void reserve_standard_streams();
bool standard_output_is_closed();

/// What `--output -` means, for a writer that takes a path.
inline constexpr const char* standard_output_path = "/dev/stdout";

}  // namespace pumice::cli
