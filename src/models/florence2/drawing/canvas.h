#pragma once

#include <array>
#include <span>
#include <vector>

#include <pumice/image.h>

#include "models/florence2/drawing/font.h"

namespace pumice::florence2::drawing {

using Colour = std::array<std::uint8_t, 3>;

struct Point {
  float x = 0;
  float y = 0;
};

struct Rectangle {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;

  bool overlaps(const Rectangle& other) const {
    return left < other.left + other.width && other.left < left + width && top < other.top + other.height &&
           other.top < top + height;
  }
};

/// The pixels of an image whose centres `ring` encloses, by the even-odd rule, as parts of single rows.
std::vector<Rectangle> runs_inside(std::span<const Point> ring, int width, int height);

/// Paints on an image. Whatever lies outside it is clipped.
class Canvas {
 public:
  explicit Canvas(Image& image) : image_(image) {}

  int width() const { return image_.width(); }
  int height() const { return image_.height(); }

  void fill(const Rectangle& rectangle, Colour colour, float opacity = 1);
  void fill(std::span<const Point> ring, Colour colour, float opacity);
  void outline(std::span<const Point> ring, Colour colour, float thickness);
  void stamp(const Glyph& glyph, int pen, int baseline, Colour colour);

 private:
  void blend(int x, int y, Colour colour, float opacity);
  void line(Point from, Point to, Colour colour, float radius);

  Image& image_;
};

}  // namespace pumice::florence2::drawing
