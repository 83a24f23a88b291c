#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace pumice::florence2::drawing {

/// One character's coverage, from 0 to 255, row by row.
struct Glyph {
  int width = 0;
  int height = 0;
  int left = 0;  ///< From the pen.
  int top = 0;   ///< Above the baseline.
  int advance = 0;
  std::vector<std::uint8_t> coverage = {};
};

/// Takes each character from the first font that has it, and last from the built-in one. Threads may share it.
class Font {
 public:
  /// `preferred` is a font file to try before the system's, or empty.
  explicit Font(const std::string& preferred);
  ~Font();

  /// `size` is the height of an em in pixels.
  Glyph glyph(char32_t code, int size) const;

 private:
  class Outlines;
  std::unique_ptr<Outlines> outlines_;
};

/// ASCII from a bitmap, and a box for anything else.
Glyph built_in_glyph(char32_t code, int size);

}  // namespace pumice::florence2::drawing
