#include <pumice/text.h>

#include <cstdint>

#include <fmt/core.h>

#include "core/utf8.h"

namespace pumice {
namespace {

/// Whether the character moves a terminal's cursor, starts an escape sequence, or reorders the line.
bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string escape_control(char32_t code) {
  switch (code) {
    case '\n': return "\\n";
    case '\r': return "\\r";
    case '\t': return "\\t";
    default: return fmt::format("\\u{:04x}", static_cast<std::uint32_t>(code));
  }
}

}  // namespace

std::string printable(std::string_view text, bool keep_line_breaks) {
  std::string result;
  for_each_character(text, [&](const Utf8Character& character, std::string_view bytes) {
    if (!character.valid) {
      for (const char byte : bytes) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    } else if (is_control(character.code) && !(keep_line_breaks && character.code == '\n')) {
      result += escape_control(character.code);
    } else {
      result += bytes;
    }
  });
  return result;
}

std::string json_string(std::string_view text) {
  std::string result = "\"";
  for_each_character(text, [&](const Utf8Character& character, std::string_view bytes) {
    if (character.code == '"' || character.code == '\\') result += '\\';
    if (is_control(character.code)) {
      result += escape_control(character.code);
    } else {
      result += character.valid ? bytes : replacement_character;
    }
  });
  return result + '"';
}

}  // namespace pumice
