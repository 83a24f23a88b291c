#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <memory>

#include "core/check.h"
#include "tokenizer/data.h"

namespace pumice::tokenizer {
namespace {

/// A regular expression that matches only where it is asked to start. Threads may share it.
class AnchoredPattern {
 public:
  explicit AnchoredPattern(const std::string& source) {
    int error = 0;
    PCRE2_SIZE offset = 0;
    code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(), PCRE2_UTF | PCRE2_ANCHORED,
                              &error, &offset, nullptr));
    if (!code_) fail(ErrorKind::unsupported, "the tokenizer needs PCRE2 with Unicode support (error {})", error);
  }

  /// The matches that follow one another from the start of `text`.
  std::vector<std::string_view> matches(std::string_view text) const {
    const std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> match(pcre2_match_data_create(1, nullptr),
                                                                                    pcre2_match_data_free);
    std::vector<std::string_view> found;
    while (!text.empty()) {
      const int status = pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), 0,
                                     PCRE2_NO_UTF_CHECK, match.get(), nullptr);
      if (status == PCRE2_ERROR_NOMATCH) break;
      if (status < 0) fail(ErrorKind::out_of_memory, "cannot split the text into words (PCRE2 error {})", status);
      found.push_back(text.substr(0, pcre2_get_ovector_pointer(match.get())[1]));
      text.remove_prefix(found.back().size());
    }
    return found;
  }

 private:
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code_{nullptr, pcre2_code_free};
};

}  // namespace

std::vector<std::string_view> split_words(std::string_view text) {
  // White space is spelt out, because PCRE2's \s takes in U+180E and Unicode's does not.
  static const AnchoredPattern word(
      fmt::format(R"('(?:[stmd]|re|ve|ll)| ?\p{{L}}++| ?\p{{N}}++| ?[^{0}\p{{L}}\p{{N}}]++|[{0}]+(?![^{0}])|[{0}]+)",
                  R"(\t-\r\x{85}\p{Z})"));
  return word.matches(text);
}

bool is_white_space(char32_t code) {
  return (code >= '\t' && code <= '\r') || code == ' ' || code == 0x85 || code == 0xA0 || code == 0x1680 ||
         (code >= 0x2000 && code <= 0x200A) || code == 0x2028 || code == 0x2029 || code == 0x202F || code == 0x205F ||
         code == 0x3000;
}

bool is_word_character(std::string_view character) {
  static const AnchoredPattern letter(R"([\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}\x{200C}\x{200D}])");
  return !letter.matches(character).empty();
}

}  // namespace pumice::tokenizer
