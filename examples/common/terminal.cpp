#include "common/terminal.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>

#include <fmt/core.h>

#include "core/utf8.h"

namespace pumice::cli {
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

std::string escape_for_terminal(std::string_view text, bool keep_line_breaks) {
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

}  // namespace

std::string printable(std::string_view text) { return escape_for_terminal(text, false); }

std::string printable_lines(std::string_view text) { return escape_for_terminal(text, true); }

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

void note(const std::string& line) { std::fputs((line + '\n').c_str(), stderr); }

void reserve_standard_streams() {
  // open() gives the lowest free descriptor.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", stream == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

bool standard_output_is_closed() {
  const int flags = ::fcntl(STDOUT_FILENO, F_GETFL);
  return flags < 0 || (flags & O_ACCMODE) == O_RDONLY;
}

}  // namespace pumice::cli
