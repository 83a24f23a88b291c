#include <pumice/tokenizer.h>

#include <algorithm>

#include "core/check.h"
#include "core/utf8.h"
#include "tokenizer/data.h"

namespace pumice {
namespace {

using tokenizer::AddedToken;
using tokenizer::TokenizerData;

/// The first added token whose text does not sort before `text`.
auto added_token_from(const TokenizerData& data, std::string_view text) {
  return std::partition_point(data.added.begin(), data.added.end(),
                              [text](const AddedToken& token) { return token.text < text; });
}

/// The longest added token of this kind that `text` starts with, or null.
const AddedToken* leading_added_token(const TokenizerData& data, std::string_view text, bool normalized) {
  const AddedToken* longest = nullptr;
  for (std::size_t length = 1; length <= text.size(); ++length) {
    const auto token = added_token_from(data, text.substr(0, length));
    if (token == data.added.end() || !token->text.starts_with(text.substr(0, length))) break;
    if (token->text.size() == length && token->normalized == normalized) longest = &*token;
  }
  return longest;
}

std::string_view leading_character(std::string_view text) {
  return text.empty() ? text : text.substr(0, first_character(text).bytes);
}

std::string_view trailing_character(std::string_view text) {
  if (text.empty()) return text;
  std::size_t start = text.size() - 1;
  while (start > 0 && (text[start] & 0xC0) == 0x80) --start;
  return text.substr(start);
}

bool is_space_character(std::string_view character) {
  return !character.empty() && tokenizer::is_white_space(first_character(character).code);
}

/// Appends the id of each added token of this kind, and passes the text between them to `encode_rest`.
template <class EncodeRest>
void split_at_added_tokens(const TokenizerData& data, std::string_view text, bool normalized,
                           std::vector<std::int32_t>& ids, const EncodeRest& encode_rest) {
  std::size_t start = 0;
  for (std::size_t at = 0; at < text.size();) {
    const AddedToken* const token = leading_added_token(data, text.substr(at), normalized);
    const std::size_t token_start = at;
    at += token == nullptr ? 1 : token->text.size();
    if (token == nullptr) continue;
    if (token->single_word && (tokenizer::is_word_character(trailing_character(text.substr(0, token_start))) ||
                               tokenizer::is_word_character(leading_character(text.substr(at))))) {
      continue;
    }
    std::string_view before = text.substr(start, token_start - start);
    while (token->strip_left && is_space_character(trailing_character(before))) {
      before.remove_suffix(trailing_character(before).size());
    }
    while (token->strip_right && is_space_character(leading_character(text.substr(at)))) {
      at += leading_character(text.substr(at)).size();
    }
    encode_rest(before);
    ids.push_back(token->id);
    start = at;
  }
  encode_rest(text.substr(start));
}

void encode_plain_text(const TokenizerData& data, std::string_view text, std::vector<std::int32_t>& ids) {
  if (text.empty()) return;
  const std::string spaced = std::string(data.add_prefix_space && text[0] != ' ' ? " " : "").append(text);
  if (!data.split_words) return tokenizer::merge_bytes(data, spaced, ids);
  for (const std::string_view word : tokenizer::split_words(spaced)) tokenizer::merge_bytes(data, word, ids);
}

}  // namespace

struct Tokenizer::Data : TokenizerData {};

Tokenizer::Tokenizer(const std::string& path, const std::vector<std::string>& special_tokens)
    : data_(std::make_shared<Data>(Data{tokenizer::load_tokenizer(path, special_tokens)})) {}

std::vector<std::int32_t> Tokenizer::encode(std::string_view text) const {
  PUMICE_CHECK(valid_utf8(text) == text, "the text is not UTF-8: '{}'", valid_utf8(text.substr(0, 100)));
  std::vector<std::int32_t> ids;
  split_at_added_tokens(*data_, text, false, ids, [&](std::string_view part) {
    split_at_added_tokens(*data_, part, true, ids,
                          [&](std::string_view rest) { encode_plain_text(*data_, rest, ids); });
  });
  return ids;
}

std::string Tokenizer::decode(std::span<const std::int32_t> ids) const {
  std::string joined;
  for (const std::int32_t id : ids) joined += bytes(id);
  return valid_utf8(joined);
}

std::string_view Tokenizer::bytes(std::int32_t id) const {
  return id >= 0 && id < size() ? std::string_view(data_->tokens[id]) : std::string_view();
}

std::optional<std::int32_t> Tokenizer::find(std::string_view bytes) const {
  const auto added = added_token_from(*data_, bytes);
  if (added != data_->added.end() && added->text == bytes) return added->id;
  const auto found = data_->ids.find(std::string(bytes));
  if (found == data_->ids.end()) return std::nullopt;
  return found->second;
}

bool Tokenizer::is_special(std::int32_t id) const { return id >= 0 && id < size() && data_->special[id]; }

std::int32_t Tokenizer::size() const { return static_cast<std::int32_t>(data_->tokens.size()); }

std::vector<std::string> florence2::special_tokens() {
  std::vector<std::string> tokens;
  const auto add_pairs = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) tokens.insert(tokens.end(), {fmt::format("<{}>", name), fmt::format("</{}>", name)});
  };
  add_pairs({"od", "ocr"});
  for (int bin = 0; bin < 1000; ++bin) tokens.push_back(fmt::format("<loc_{}>", bin));
  add_pairs({"cap", "ncap", "dcap", "grounding", "seg"});
  tokens.emplace_back("<sep>");
  add_pairs({"region_cap", "region_to_desciption", "proposal", "poly"});  // misspelt in the checkpoints too
  tokens.emplace_back("<and>");
  return tokens;
}

}  // namespace pumice
