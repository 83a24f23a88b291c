#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace pumice::tokenizer {

/// A token that is matched in the text as a whole, before the rest is split into words.
struct AddedToken {
  std::string text;
  std::int32_t id = -1;
  bool special = true;
  bool normalized = false;  ///< Matched only in what the others leave.
  bool strip_left = false;  ///< Swallows the white space before it.
  bool strip_right = false;
  bool single_word = false;  ///< Never matched next to a letter or a digit.
};

struct Merge {
  std::int32_t rank;  ///< The lowest goes first.
  std::int32_t result;
};

constexpr std::uint64_t token_pair(std::int32_t left, std::int32_t right) {
  return static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right);
}

struct TokenizerData {
  std::vector<std::string> tokens;  ///< The bytes of each id.
  std::vector<bool> special;
  std::unordered_map<std::string, std::int32_t> ids;  ///< By their bytes, without the added tokens.
  std::array<std::int32_t, 256> byte_ids{};           ///< -1 for a byte that is dropped.
  std::unordered_map<std::uint64_t, Merge> merges;    ///< By `token_pair`.
  std::vector<AddedToken> added;                      ///< Sorted by their text.
  bool add_prefix_space = false;
  bool split_words = true;
};

/// As `Tokenizer`'s constructor describes.
TokenizerData load_tokenizer(const std::string& path, const std::vector<std::string>& special_tokens);

/// Appends the tokens of one word.
void merge_bytes(const TokenizerData& data, std::string_view word, std::vector<std::int32_t>& ids);

/// GPT-2's split into words, numbers, punctuation and white space. `text` must be UTF-8.
std::vector<std::string_view> split_words(std::string_view text);
bool is_white_space(char32_t code);
/// For the bytes of one character.
bool is_word_character(std::string_view character);

}  // namespace pumice::tokenizer
