#include <pumice/image.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <span>
#include <vector>

#include "core/check.h"
#include "image/codecs.h"

// Each pass makes an output line as a weighted sum of input lines. Rows are such lines as they lie; columns become
// them by transposing a band of rows. So one loop, which vectorises, serves both passes.

namespace pumice {
namespace {

constexpr int weight_bits = 22;

double bicubic(double distance) {
  constexpr double a = -0.5;
  const double x = std::abs(distance);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * a : 0;
}

/// The input lines that make one output line, and their fixed-point weights.
struct Taps {
  int first = 0;
  std::vector<std::int32_t> weights;
};

std::vector<Taps> bicubic_taps(int inputs, int outputs) {
  const double scale = static_cast<double>(inputs) / outputs;
  const double stretch = std::max(scale, 1.0);
  const double shrink = 1 / stretch;
  std::vector<Taps> all(outputs);
  std::vector<double> exact;
  for (int i = 0; i < outputs; ++i) {
    const double centre = (i + 0.5) * scale;
    const int end = std::min(static_cast<int>(std::floor(centre + 2 * stretch + 0.5)), inputs);
    all[i].first = std::max(static_cast<int>(std::floor(centre - 2 * stretch + 0.5)), 0);
    exact.clear();
    double total = 0;
    for (int x = all[i].first; x < end; ++x) total += exact.emplace_back(bicubic((x - centre + 0.5) * shrink));
    all[i].weights.reserve(exact.size());
    for (const double weight : exact) {
      all[i].weights.push_back(
          static_cast<std::int32_t>(weight / total * (1 << weight_bits) + std::copysign(0.5, weight)));
    }
  }
  return all;
}

/// Blends `Bytes` adjacent bytes of each line, with the sums in registers.
template <int Bytes>
[[gnu::always_inline]] inline void blend_bytes(const std::uint8_t* line, std::size_t stride,
                                               std::span<const std::int32_t> weights, std::uint8_t* result) {
  std::array<std::int32_t, Bytes> sums;
  sums.fill(1 << (weight_bits - 1));
  for (std::size_t tap = 0; tap < weights.size(); ++tap) {
    for (int i = 0; i < Bytes; ++i) sums[i] += weights[tap] * line[tap * stride + i];
  }
  for (int i = 0; i < Bytes; ++i)
    result[i] = static_cast<std::uint8_t>(std::min(std::max(sums[i] >> weight_bits, 0), 255));
}

[[gnu::always_inline]] inline void blend_lines_inline(const std::uint8_t* lines, std::size_t line_bytes,
                                                      const std::vector<Taps>& all, std::uint8_t* result) {
  constexpr int block = 32;
  for (const Taps& taps : all) {
    const std::uint8_t* const first = lines + taps.first * line_bytes;
    std::size_t at = 0;
    for (; at + block <= line_bytes; at += block) blend_bytes<block>(first + at, line_bytes, taps.weights, result + at);
    for (; at < line_bytes; ++at) blend_bytes<1>(first + at, line_bytes, taps.weights, result + at);
    result += line_bytes;
  }
}

#if defined(__x86_64__) && defined(__GNUC__)
[[gnu::target("avx2")]] void blend_lines_avx2(const std::uint8_t* lines, std::size_t line_bytes,
                                              const std::vector<Taps>& all, std::uint8_t* result) {
  blend_lines_inline(lines, line_bytes, all, result);
}
#endif

/// Writes one line of `result` for each of `all`.
void blend_lines(const std::uint8_t* lines, std::size_t line_bytes, const std::vector<Taps>& all,
                 std::uint8_t* result) {
#if defined(__x86_64__) && defined(__GNUC__)
  if (__builtin_cpu_supports("avx2")) return blend_lines_avx2(lines, line_bytes, all, result);
#endif
  blend_lines_inline(lines, line_bytes, all, result);
}

/// Transposes `rows` × `columns` pixels.
void transpose_pixels(const std::uint8_t* from, std::size_t rows, std::size_t columns, std::uint8_t* to) {
  for (std::size_t x = 0; x < columns; ++x) {
    // One four-byte move is faster than three bytes, and the next pixel overwrites the fourth.
#pragma GCC unroll 8
    for (std::size_t y = 0; y + 1 < rows; ++y, to += 3) std::memcpy(to, from + 3 * (y * columns + x), 4);
    std::memcpy(to, from + 3 * ((rows - 1) * columns + x), 3);
    to += 3;
  }
}

Image resize_width(const Image& image, int width) {
  if (width == image.width()) return image;
  Image result(width, image.height());
  const std::vector<Taps> taps = bicubic_taps(image.width(), width);
  const int band = std::min(32, image.height());
  std::vector<std::uint8_t> columns(std::size_t{3} * band * image.width());
  std::vector<std::uint8_t> blended(std::size_t{3} * band * width);
  for (int y = 0; y < image.height(); y += band) {
    const int top = std::min(y, image.height() - band);  // the last band overlaps the one before
    transpose_pixels(image::image_row(image, top), band, image.width(), columns.data());
    blend_lines(columns.data(), std::size_t{3} * band, taps, blended.data());
    transpose_pixels(blended.data(), width, band, image::image_row(result, top));
  }
  return result;
}

Image resize_height(const Image& image, int height) {
  if (height == image.height()) return image;
  Image result(image.width(), height);
  blend_lines(image.pixels().data(), std::size_t{3} * image.width(), bicubic_taps(image.height(), height),
              result.mutable_pixels().data());
  return result;
}

}  // namespace

Image resize(const Image& image, int width, int height) {
  PUMICE_CHECK(!image.empty(), "resize: the image is empty");
  PUMICE_CHECK(width > 0 && height > 0, "resize: the size must be positive, not {}x{}", width, height);
  // Each pass rounds to bytes, so the order shows in the result. This is Pillow's.
  const bool height_first = height < image.height() && image.height() > std::int64_t{100} * image.width();
  return height_first ? resize_width(resize_height(image, height), width)
                      : resize_height(resize_width(image, width), height);
}

}  // namespace pumice
