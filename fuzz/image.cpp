#include <pumice/image.h>

#include "fuzz_target.h"

void pumice::fuzz::parse(std::string_view bytes) { decode_image(bytes.data(), bytes.size(), {.max_pixels = 1 << 16}); }
