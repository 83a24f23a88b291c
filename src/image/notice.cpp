#include "image/notice.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include <fmt/core.h>

namespace pumice::image {
namespace {

/// Two 8-bit levels that are closer than this look much alike.
constexpr int visible_contrast = 32;

}  // namespace

std::string sample_range_notice(const DecodedImage& decoded) {
  if (decoded.sample_bits <= 8) return {};
  const std::span<const std::uint8_t> pixels = decoded.image.pixels();
  const auto [darkest, brightest] = std::ranges::minmax(pixels);
  // 14-bit data in 16 bits stays below 64, and 12-bit data spans 16 levels wherever its zero lies.
  const bool is_dark = brightest < 64;
  const bool is_flat = brightest > darkest && brightest - darkest <= 16;
  const bool is_clipped = decoded.clipped_samples > std::ssize(pixels) / 3 / 4;
  if (!is_dark && !is_flat && !is_clipped) return {};
  const char* const look = is_dark ? "nearly black" : is_clipped ? "clipped" : "nearly blank";
  if (decoded.sample_bits == 16) {
    return fmt::format(
        "its 16-bit samples use little of their range, as 12-bit data does, so it is read as {}; "
        "rescale it",
        look);
  }
  return fmt::format(
      "its 32-bit samples, float or integer, are taken to run from 0 to 255, so it is read as {}; "
      "rescale it",
      look);
}

// The ink is the more opaque pixels, and the page the rest. Ink is lost where it has the page's colour.
std::string transparency_notice(const DecodedImage& decoded, const ImageOptions& options) {
  if (!decoded.alpha) return {};
  const std::uint8_t* const rgb = decoded.image.pixels().data();
  const std::span<const std::uint8_t> alpha(decoded.alpha.get(), decoded.image.pixels().size() / 3);
  const auto [least, most] = std::ranges::minmax(alpha);
  if (most - least < visible_contrast) return {};
  const int ink_alpha = (least + most) / 2;

  std::array<std::int64_t, 3> page_colour{};
  std::int64_t page = 0;
  for (std::size_t i = 0; i < alpha.size(); ++i) {
    if (alpha[i] >= ink_alpha) continue;
    ++page;
    for (std::size_t c = 0; c < 3; ++c) page_colour[c] += rgb[3 * i + c];
  }
  for (std::size_t c = 0; c < 3; ++c)
    page_colour[c] = options.background ? (*options.background)[c] : page_colour[c] / page;

  std::int64_t lost = 0, plain_page = 0;
  for (std::size_t i = 0; i < alpha.size(); ++i) {
    const auto is_alike = [&](std::size_t c) { return std::abs(rgb[3 * i + c] - page_colour[c]) < visible_contrast; };
    if (is_alike(0) && is_alike(1) && is_alike(2)) ++(alpha[i] >= ink_alpha ? lost : plain_page);
  }
  const std::int64_t ink = std::ssize(alpha) - page;
  const bool is_blank = lost * 100 >= ink * 99;
  if (options.background) {
    return is_blank ? "what is not transparent has the background's colour, so it is read as blank; choose another"
                    : "";
  }
  // A sliver of page, such as a dark photograph's rounded corners, outlines nothing.
  const bool has_plain_page = page * 20 >= std::ssize(alpha) && plain_page * 4 >= page * 3;
  if (!is_blank && !(has_plain_page && lost * 4 >= ink)) return {};
  return "it is drawn on a transparent page of the same colour, and is lost when alpha is dropped; "
         "flatten it with --background, or ImageOptions::background";
}

}  // namespace pumice::image
