#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <pumice/export.h>

namespace pumice {

/// Byte-level BPE, as in GPT-2 and BART. It is immutable, so threads may share it.
class PUMICE_API Tokenizer {
 public:
  /// Reads a tokenizer.json, or a folder that holds one, or else vocab.json and merges.txt.
  /// Those of `special_tokens` that the files lack take the next free ids, in order.
  explicit Tokenizer(const std::string& path, const std::vector<std::string>& special_tokens = {});

  /// Adds no start or end token. Added tokens in `text` match whole. Throws for text that is not UTF-8.
  std::vector<std::int32_t> encode(std::string_view text) const;
  /// Always UTF-8, with U+FFFD for bytes that are not. Special tokens are kept; an unknown id has no text.
  std::string decode(std::span<const std::int32_t> ids) const;

  /// The bytes of one token, which may be part of a character. Empty for an unknown id.
  std::string_view bytes(std::int32_t id) const;
  /// The id of the one token that is exactly these bytes, such as "</s>".
  std::optional<std::int32_t> find(std::string_view bytes) const;
  bool is_special(std::int32_t id) const;
  /// The highest id, plus one.
  std::int32_t size() const;

 private:
  struct Data;
  std::shared_ptr<const Data> data_;
};

namespace florence2 {
/// The 1,024 tokens, from `<od>` to `<and>`, that Florence-2 appends to BART's. Pass them to `Tokenizer`.
PUMICE_API std::vector<std::string> special_tokens();
}  // namespace florence2

}  // namespace pumice
