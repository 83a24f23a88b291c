#include "models/florence2/drawing/canvas.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace pumice::florence2::drawing {
namespace {

/// The first pixel whose centre is at or past `position`, within 0 to `size`.
int pixel_from(float position, int size) {
  return static_cast<int>(std::clamp(std::ceil(position - 0.5F), 0.0F, static_cast<float>(size)));
}

float centre_of(int pixel) { return static_cast<float>(pixel) + 0.5F; }

float distance_to_segment(Point point, Point from, Point to) {
  const Point along{to.x - from.x, to.y - from.y};
  const float length_squared = std::max(along.x * along.x + along.y * along.y, 1e-6F);
  const float part =
      std::clamp(((point.x - from.x) * along.x + (point.y - from.y) * along.y) / length_squared, 0.0F, 1.0F);
  return std::hypot(from.x + part * along.x - point.x, from.y + part * along.y - point.y);
}

/// Where the segment is at height `y`, or its nearer end. It must not be level.
float x_at(float y, Point from, Point to) {
  return std::lerp(from.x, to.x, std::clamp((y - from.y) / (to.y - from.y), 0.0F, 1.0F));
}

}  // namespace

std::vector<Rectangle> runs_inside(std::span<const Point> ring, int width, int height) {
  std::vector<Rectangle> runs;
  std::vector<float> crossings;
  for (int y = 0; y < height; ++y) {
    crossings.clear();
    for (std::size_t i = 0; i < ring.size(); ++i) {
      const Point from = ring[i];
      const Point to = ring[(i + 1) % ring.size()];
      if ((from.y <= centre_of(y)) != (to.y <= centre_of(y))) crossings.push_back(x_at(centre_of(y), from, to));
    }
    std::sort(crossings.begin(), crossings.end());
    for (std::size_t i = 0; i + 1 < crossings.size(); i += 2) {
      const int left = pixel_from(crossings[i], width);
      runs.push_back({left, y, pixel_from(crossings[i + 1], width) - left, 1});
    }
  }
  return runs;
}

void Canvas::blend(int x, int y, Colour colour, float opacity) {
  if (x < 0 || y < 0 || x >= width() || y >= height()) return;
  std::uint8_t* pixel = &image_.mutable_pixels()[3 * (static_cast<std::size_t>(y) * width() + x)];
  for (const std::uint8_t channel : colour) {
    *pixel = static_cast<std::uint8_t>(std::lround(*pixel + (channel - *pixel) * opacity));
    ++pixel;
  }
}

void Canvas::fill(const Rectangle& rectangle, Colour colour, float opacity) {
  for (int y = 0; y < rectangle.height; ++y) {
    for (int x = 0; x < rectangle.width; ++x) blend(rectangle.left + x, rectangle.top + y, colour, opacity);
  }
}

void Canvas::fill(std::span<const Point> ring, Colour colour, float opacity) {
  for (const Rectangle& run : runs_inside(ring, width(), height())) fill(run, colour, opacity);
}

void Canvas::outline(std::span<const Point> ring, Colour colour, float thickness) {
  for (std::size_t i = 0; i < ring.size(); ++i) line(ring[i], ring[(i + 1) % ring.size()], colour, thickness / 2);
}

void Canvas::line(Point from, Point to, Colour colour, float radius) {
  const float reach = radius + 0.5F;  // the last half pixel fades out
  const int bottom = pixel_from(std::max(from.y, to.y) + reach, height());
  for (int y = pixel_from(std::min(from.y, to.y) - reach, height()); y < bottom; ++y) {
    const float first = from.y == to.y ? from.x : x_at(centre_of(y) - reach, from, to);
    const float last = from.y == to.y ? to.x : x_at(centre_of(y) + reach, from, to);
    const int right = pixel_from(std::max(first, last) + reach, width());
    for (int x = pixel_from(std::min(first, last) - reach, width()); x < right; ++x) {
      const float coverage = reach - distance_to_segment({centre_of(x), centre_of(y)}, from, to);
      if (coverage > 0) blend(x, y, colour, std::min(coverage, 1.0F));
    }
  }
}

void Canvas::stamp(const Glyph& glyph, int pen, int baseline, Colour colour) {
  for (int y = 0; y < glyph.height; ++y) {
    for (int x = 0; x < glyph.width; ++x) {
      blend(pen + glyph.left + x, baseline - glyph.top + y, colour, glyph.coverage[y * glyph.width + x] / 255.0F);
    }
  }
}

}  // namespace pumice::florence2::drawing
