#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace pumice {

inline constexpr std::string_view replacement_character = "\xEF\xBF\xBD";

struct Utf8Character {
  char32_t code = 0xFFFD;
  std::size_t bytes = 1;  ///< When invalid, the longest prefix of a valid sequence, as Unicode recommends.
  bool valid = false;
};

/// The first character of `text`, which must not be empty.
inline Utf8Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {lead, 1, true};
  if (lead < 0xC2 || lead > 0xF4) return {};
  const std::size_t length = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  // The second byte's range shuts out overlong forms, surrogates and codes past U+10FFFF.
  int least = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int most = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  char32_t code = lead & (0x7FU >> length);
  for (std::size_t i = 1; i < length; ++i, least = 0x80, most = 0xBF) {
    const int next = i < text.size() ? static_cast<unsigned char>(text[i]) : 0;
    if (next < least || next > most) return {.bytes = i};
    code = (code << 6) | (next & 0x3F);
  }
  return {code, length, true};
}

/// Calls `visit(character, its bytes)` for each character, valid or not.
template <class Visit>
void for_each_character(std::string_view text, Visit visit) {
  while (!text.empty()) {
    const Utf8Character character = first_character(text);
    visit(character, text.substr(0, character.bytes));
    text.remove_prefix(character.bytes);
  }
}

/// `text` with U+FFFD for whatever is not UTF-8.
inline std::string valid_utf8(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for_each_character(text, [&](const Utf8Character& character, std::string_view bytes) {
    result += character.valid ? bytes : replacement_character;
  });
  return result;
}

/// Changes A to Z alone, whatever the locale.
inline std::string lower_case(std::string text) {
  for (char& letter : text) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  return text;
}

}  // namespace pumice
