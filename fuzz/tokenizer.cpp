#include <pumice/tokenizer.h>

#include "fuzz_target.h"

// The input is a tokenizer.json, then maybe a zero byte and the text to encode.
void pumice::fuzz::parse(std::string_view bytes) {
  const std::size_t end = bytes.find('\0');
  const Tokenizer tokenizer(write_scratch_file("tokenizer.json", bytes.substr(0, end)), {"<loc_0>"});
  const std::string_view text = end == std::string_view::npos ? "<s>It's a café<loc_0>" : bytes.substr(end + 1);
  std::vector<std::int32_t> ids = tokenizer.encode(text);
  ids.insert(ids.end(), {-1, tokenizer.size() - 1, tokenizer.size()});
  tokenizer.decode(ids);
}
