#include "models/florence2/vocabulary.h"

#include <algorithm>

#include "core/check.h"
#include "core/utf8.h"

namespace pumice::florence2 {
namespace {

int required_token(const Tokenizer& tokenizer, const std::string& name) {
  const std::optional<std::int32_t> id = tokenizer.find(name);
  if (!id) fail(ErrorKind::invalid_file, "the checkpoint's tokenizer has no token {}", name);
  return *id;
}

bool is_python_space(char32_t c) {
  return (c >= 0x9 && c <= 0xD) || (c >= 0x1C && c <= 0x20) || (c >= 0x2000 && c <= 0x200A) ||
         std::u32string_view(U"\x85\xA0\x1680\x2028\x2029\x202F\x205F\x3000").find(c) != std::u32string_view::npos;
}

}  // namespace

Vocabulary::Vocabulary(const std::string& folder)
    : tokenizer(folder, special_tokens()),
      begin(required_token(tokenizer, "<s>")),
      end(required_token(tokenizer, "</s>")),
      padding(required_token(tokenizer, "<pad>")),
      polygon_begin(required_token(tokenizer, "<poly>")),
      polygon_end(required_token(tokenizer, "</poly>")),
      separator(required_token(tokenizer, "<sep>")) {
  for (int bin = 0; bin < location_bins; ++bin) bins[required_token(tokenizer, fmt::format("<loc_{}>", bin))] = bin;
}

std::vector<int> Vocabulary::encode_framed(std::string_view text) const {
  std::vector<int> tokens = tokenizer.encode(text);
  tokens.insert(tokens.begin(), begin);
  tokens.push_back(end);
  return tokens;
}

int Vocabulary::bin_of(int token) const {
  const auto found = bins.find(token);
  return found == bins.end() ? -1 : found->second;
}

std::string trimmed(std::string_view text) {
  std::size_t first = text.size(), last = 0, at = 0;
  for_each_character(text, [&](const Utf8Character& character, std::string_view bytes) {
    if (!is_python_space(character.code)) {
      first = std::min(first, at);
      last = at + bytes.size();
    }
    at += bytes.size();
  });
  return std::string(first < last ? text.substr(first, last - first) : std::string_view());
}

std::string TextStream::next(const Vocabulary& vocabulary, int token, bool is_last) {
  if (!vocabulary.is_framing(token)) pending_ += vocabulary.tokenizer.bytes(token);
  std::size_t held = 0;
  for_each_character(pending_, [&](const Utf8Character& character, std::string_view bytes) {
    held = character.valid || is_last ? 0 : bytes.size();
  });
  std::string text = valid_utf8(std::string_view(pending_).substr(0, pending_.size() - held));
  pending_.erase(0, pending_.size() - held);
  return text;
}

}  // namespace pumice::florence2
