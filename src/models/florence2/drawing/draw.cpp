#include "models/florence2/drawing/draw.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/check.h"
#include "core/utf8.h"
#include "models/florence2/drawing/canvas.h"

namespace pumice::florence2 {
namespace drawing {
namespace {

constexpr Colour black = {0, 0, 0};
constexpr Colour white = {255, 255, 255};
/// All light enough for black text.
constexpr std::array<Colour, 8> label_colours = {{{255, 200, 40},
                                                  {70, 210, 255},
                                                  {255, 130, 200},
                                                  {130, 235, 100},
                                                  {255, 150, 80},
                                                  {190, 160, 255},
                                                  {80, 235, 200},
                                                  {235, 235, 130}}};

using Ring = std::vector<Point>;

struct Mark {
  std::string label;
  std::vector<Ring> rings;
  bool is_mask = false;
  Colour colour = {};
};

Ring ring_of(const Box& box) { return {{box.x1, box.y1}, {box.x2, box.y1}, {box.x2, box.y2}, {box.x1, box.y2}}; }

Ring ring_of(std::span<const float> coordinates) {
  Ring ring;
  for (std::size_t i = 0; i + 1 < coordinates.size(); i += 2) ring.push_back({coordinates[i], coordinates[i + 1]});
  return ring;
}

/// A region's answer repeats the region as tokens, which the box already shows.
std::string without_locations(const std::string& text) { return text.substr(0, text.find("<loc_")); }

void add_marks(const Answer& answer, std::vector<Mark>& marks) {
  const Request& request = answer.request;
  for (const auto& shape : answer.result.boxes) marks.push_back({shape.label, {ring_of(shape.box)}});
  for (const auto& shape : answer.result.quads) marks.push_back({shape.label, {ring_of(shape.corners)}});
  for (const auto& shape : answer.result.polygons) {
    Mark& mask = marks.emplace_back(Mark{shape.label.empty() ? request.text : shape.label, {}, true});
    for (const std::vector<float>& ring : shape.rings) mask.rings.push_back(ring_of(ring));
  }
  if (request.region && answer.result.kind == ResultKind::text) {
    marks.push_back({without_locations(text_of(answer)), {ring_of(*request.region)}});
  }
}

void check_points(const std::vector<Mark>& marks) {
  const auto is_finite = [](Point point) { return std::isfinite(point.x) && std::isfinite(point.y); };
  for (const Mark& mark : marks) {
    for (const Ring& ring : mark.rings) {
      PUMICE_CHECK(std::ranges::all_of(ring, is_finite), "draw: a coordinate of '{}' is not finite", mark.label);
    }
  }
}

/// Equal labels share a colour; shapes without one each take the next.
void choose_colours(std::vector<Mark>& marks) {
  std::map<std::string, std::size_t> chosen;
  std::size_t next = 0;
  for (Mark& mark : marks) {
    if (mark.label.empty() || !chosen.contains(mark.label)) chosen[mark.label] = next++;
    mark.colour = label_colours[chosen[mark.label] % label_colours.size()];
  }
}

/// Text broken into lines, with a margin round it.
class TextBlock {
 public:
  TextBlock(const std::string& text, const Font& font, int size, int max_width, std::size_t max_lines) : size_(size) {
    const int room = max_width - 2 * margin();
    std::size_t word_start = 0;  // in the last line
    for_each_character(text, [&](const Utf8Character& character, std::string_view) {
      if (lines_.size() > max_lines) return;
      const char32_t code = std::max(character.code, U' ');
      Glyph glyph = font.glyph(code, size);
      if (character.code == '\n' || (code != ' ' && advance_of(lines_.back()) + glyph.advance > room)) {
        break_line(character.code == '\n' || word_start == 0 ? lines_.back().size() : word_start);
        word_start = 0;
      }
      if (character.code != '\n') lines_.back().push_back(std::move(glyph));
      if (code == ' ') word_start = lines_.back().size();
    });
    if (lines_.size() <= max_lines) return;
    lines_.pop_back();
    lines_.back().resize(std::max<std::size_t>(lines_.back().size(), 2) - 2);
    lines_.back().insert(lines_.back().end(), 3, font.glyph('.', size));
  }

  int width() const {
    int widest = 0;
    for (const Line& line : lines_) widest = std::max(widest, advance_of(line));
    return widest + 2 * margin();
  }
  int height() const { return static_cast<int>(lines_.size()) * line_height(); }

  void paint(Canvas& canvas, int left, int top, Colour colour) const {
    int baseline = top + size_;
    for (const Line& line : lines_) {
      int pen = left + margin();
      for (const Glyph& glyph : line) {
        canvas.stamp(glyph, pen, baseline, colour);
        pen += glyph.advance;
      }
      baseline += line_height();
    }
  }

 private:
  using Line = std::vector<Glyph>;

  int margin() const { return size_ / 4; }
  int line_height() const { return size_ * 4 / 3; }

  static int advance_of(const Line& line) {
    int advance = 0;
    for (const Glyph& glyph : line) advance += glyph.advance;
    return advance;
  }

  void break_line(std::size_t kept) {
    Line rest(lines_.back().begin() + static_cast<std::ptrdiff_t>(kept), lines_.back().end());
    lines_.back().resize(kept);
    lines_.push_back(std::move(rest));
  }

  int size_;
  std::vector<Line> lines_{1};
};

class Annotator {
 public:
  Annotator(Image& image, const Font& font)
      : canvas_(image), font_(font), text_size_(std::clamp((image.width() + image.height()) / 72, 12, 400)) {}

  void draw_shape(const Mark& mark) {
    for (const Ring& ring : mark.rings) {
      if (mark.is_mask) canvas_.fill(ring, mark.colour, 0.45F);
      // A dark edge keeps the line visible on its own colour.
      canvas_.outline(ring, black, thickness() * 1.5F);
      canvas_.outline(ring, mark.colour, thickness());
    }
  }

  void draw_label(const Mark& mark) {
    if (mark.label.empty()) return;
    const TextBlock text(mark.label, font_, text_size_, std::min(canvas_.width(), 24 * text_size_), 3);
    const Rectangle place = free_place(mark, text.width(), text.height());
    canvas_.fill(place, mark.colour);
    text.paint(canvas_, place.left, place.top, black);
    taken_.push_back(place);
  }

  void draw_caption(const std::string& caption) {
    const TextBlock text(caption, font_, text_size_, canvas_.width(), std::max(1, canvas_.height() / text_size_ / 4));
    const Rectangle place{0, canvas_.height() - text.height(), canvas_.width(), text.height()};
    canvas_.fill(place, black, 0.7F);
    text.paint(canvas_, 0, place.top, white);
    taken_.push_back(place);
  }

 private:
  float thickness() const { return static_cast<float>(text_size_) / 6; }

  /// A mask's highest point, since its bounding box may be mostly empty; else the top left corner.
  Point anchor_of(const Mark& mark) const {
    Point anchor{static_cast<float>(canvas_.width()), static_cast<float>(canvas_.height())};
    for (const Ring& ring : mark.rings) {
      for (const Point point : ring) {
        // Of points that are about as high, this takes the leftmost.
        const bool higher = point.y + point.x / 16 < anchor.y + anchor.x / 16;
        if (mark.is_mask && higher) anchor = point;
        if (!mark.is_mask) anchor = {std::min(point.x, anchor.x), std::min(point.y, anchor.y)};
      }
    }
    return {std::clamp(anchor.x, 0.0F, static_cast<float>(canvas_.width())),
            std::clamp(anchor.y, 0.0F, static_cast<float>(canvas_.height()))};
  }

  /// Above the shape, or else as near below that as covers no other label, and always inside the image.
  Rectangle free_place(const Mark& mark, int width, int height) const {
    const Point corner = anchor_of(mark);
    const auto place_at = [&](int step) {
      const int left = std::min(static_cast<int>(corner.x - thickness() / 2), canvas_.width() - width);
      const int top = std::min(static_cast<int>(corner.y) + (step - 1) * height, canvas_.height() - height);
      return Rectangle{std::max(left, 0), std::max(top, 0), width, height};
    };
    for (const int step : {0, 1, 2, -1, 3, -2}) {
      const Rectangle place = place_at(step);
      if (std::none_of(taken_.begin(), taken_.end(), [&](const Rectangle& other) { return other.overlaps(place); })) {
        return place;
      }
    }
    return place_at(0);
  }

  Canvas canvas_;
  const Font& font_;
  int text_size_;
  std::vector<Rectangle> taken_;
};

}  // namespace

const std::string& text_of(const Answer& answer) {
  const auto best = std::ranges::max_element(answer.candidates, {}, &Candidate::log_likelihood);
  return best != answer.candidates.end() ? best->text : answer.result.text;
}

void draw_answers(Image& image, const std::vector<Answer>& answers, const Font& font) {
  std::vector<Mark> marks;
  std::string caption;
  for (const Answer& answer : answers) {
    add_marks(answer, marks);
    if (answer.result.kind != ResultKind::text || answer.request.region) continue;
    caption += (caption.empty() ? "" : "\n") + text_of(answer);
  }
  check_points(marks);
  choose_colours(marks);
  Annotator annotator(image, font);
  for (const Mark& mark : marks) annotator.draw_shape(mark);
  if (!caption.empty()) annotator.draw_caption(caption);
  for (const Mark& mark : marks) annotator.draw_label(mark);
}

}  // namespace drawing

Image draw(const Image& image, const std::vector<Answer>& answers, const std::string& font) {
  PUMICE_CHECK(!image.empty(), "draw: the image is empty");
  Image copy = Image::from_pixels(image.pixels().data(), image.width(), image.height());
  drawing::draw_answers(copy, answers, drawing::Font(font));
  return copy;
}

}  // namespace pumice::florence2
