#include <pumice/image.h>

#include "fuzz_target.h"

void pumice::fuzz::parse(std::string_view bytes) {
  std::string notice;
  decode_image(bytes.data(), bytes.size(), {.max_pixels = 1 << 16, .background = {{1, 2, 3}}, .notice = &notice});
}
