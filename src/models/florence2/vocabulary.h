#pragma once

#include <pumice/tokenizer.h>

#include <unordered_map>

namespace pumice::florence2 {

inline constexpr int location_bins = 1000;

/// The tokenizer, and the tokens that have a meaning. They are found by name: their ids differ between checkpoints.
struct PUMICE_API Vocabulary {
  explicit Vocabulary(const std::string& folder);

  /// <s>, the text and </s>.
  std::vector<int> encode_framed(std::string_view text) const;
  bool is_framing(int token) const { return token == begin || token == end || token == padding; }
  /// The N of <loc_N>, or -1.
  int bin_of(int token) const;

  Tokenizer tokenizer;
  int begin, end, padding;
  int polygon_begin, polygon_end, separator;
  std::unordered_map<int, int> bins;
};

/// Without the whitespace at its ends that Python's `strip` removes.
PUMICE_API std::string trimmed(std::string_view text);

/// Turns tokens into text as they come, holding back the start of a character until the rest arrives.
class PUMICE_API TextStream {
 public:
  std::string next(const Vocabulary& vocabulary, int token, bool is_last);

 private:
  std::string pending_;
};

}  // namespace pumice::florence2
