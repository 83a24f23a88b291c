#pragma once

// File names, labels and error messages can hold any bytes. These make them safe to print.

#include <string>
#include <string_view>

#include <pumice/export.h>

namespace pumice {

/// `text`, harmless to a terminal: control characters, direction overrides and bytes that are not UTF-8 are written
/// as escapes.
PUMICE_API std::string printable(std::string_view text, bool keep_line_breaks = false);

/// `text` as a JSON string, quotes included, with the same escapes and with U+FFFD for bytes that are not UTF-8.
PUMICE_API std::string json_string(std::string_view text);

}  // namespace pumice
