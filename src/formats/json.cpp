#include "formats/json.h"

#include <algorithm>

#include "core/check.h"
#include "core/platform/file.h"
#include "core/utf8.h"

namespace pumice::formats {
namespace {

/// The position just past the string that opens at `start`.
std::size_t end_of_json_string(std::string_view text, std::size_t start) {
  std::size_t at = start + 1;
  while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2 : 1;
  return std::min(at + 1, text.size());
}

std::size_t non_finite_length(std::string_view text) {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (text.starts_with(word)) return word.size();
  }
  return 0;
}

/// Checks the depth, and returns `text` with null for each of Python's non-finite numbers.
std::string standard_json(std::string_view text, const std::string& source) {
  std::string result;
  std::size_t copied = 0;
  std::int64_t depth = 0;
  for (std::size_t at = 0; at < text.size();) {
    const char letter = text[at];
    depth += static_cast<int>(letter == '[' || letter == '{') - static_cast<int>(letter == ']' || letter == '}');
    if (depth > max_json_depth) {
      fail(ErrorKind::invalid_file, "{}: JSON nested more than {} deep", source, max_json_depth);
    }
    if (letter == '"') {
      at = end_of_json_string(text, at);
    } else if (const std::size_t length = non_finite_length(text.substr(at))) {
      result.append(text.substr(copied, at - copied)).append("null");
      copied = at += length;
    } else {
      ++at;
    }
  }
  return result.append(text.substr(copied));
}

}  // namespace

Json parse_json(std::string_view text, const std::string& source) {
  if (text.size() > max_json_bytes) {
    fail(ErrorKind::invalid_file, "{}: JSON larger than the limit of {} bytes", source, max_json_bytes);
  }
  Json json;
  try {
    json = Json::parse(standard_json(text, source));
  } catch (const Json::exception& error) {
    // The parser's message starts with its own error number, and may quote a long run of the input.
    const std::string_view message = error.what();
    fail(ErrorKind::invalid_file, "{}: not valid JSON:{}", source,
         valid_utf8(message.substr(message.find(']') + 1, 200)));
  }
  if (!json.is_object()) fail(ErrorKind::invalid_file, "{}: expected a JSON object", source);
  return json;
}

Json read_json(const std::string& path) { return parse_json(platform::read_file(path, max_json_bytes), path); }

const Json& member(const Json& object, const char* name) {
  static const Json null;
  const auto found = object.find(name);
  return found == object.end() ? null : *found;
}

}  // namespace pumice::formats
