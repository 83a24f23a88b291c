#include "florence2/readable.h"

#include <cmath>
#include <span>

#include <fmt/format.h>
#include <pumice/text.h>

namespace pumice::cli {
namespace {

std::string readable_points(std::span<const float> numbers) {
  std::vector<long> pixels;
  for (const float number : numbers) pixels.push_back(std::lround(number));
  return fmt::format("[{}]", fmt::join(pixels, ", "));
}

/// One line for each shape or candidate.
std::string readable_items(const florence2::Answer& answer) {
  std::string text;
  const auto add = [&](const auto& shape, const std::string& place) {
    text += fmt::format("    {}{}{}  score {:.2f}\n", printable(shape.label), shape.label.empty() ? "" : "  ", place,
                        shape.score);
  };
  for (const auto& shape : answer.result.boxes) {
    add(shape, readable_points(std::array{shape.box.x1, shape.box.y1, shape.box.x2, shape.box.y2}));
  }
  for (const auto& quad : answer.result.quads) add(quad, readable_points(quad.corners));
  for (const auto& polygon : answer.result.polygons) {
    std::string rings;
    for (const std::vector<float>& ring : polygon.rings) rings += (rings.empty() ? "" : ", ") + readable_points(ring);
    add(polygon, rings);
  }
  for (const florence2::Candidate& candidate : answer.candidates) {
    text += fmt::format("    {:9.3f}  {}\n", candidate.log_likelihood, printable(candidate.text));
  }
  return text;
}

}  // namespace

std::string readable_text(const florence2::ImageReport& image, bool is_free_form) {
  std::string text = printable(image.path) + "\n";
  for (const florence2::Answer& answer : image.answers) {
    const std::string items = readable_items(answer);
    const bool is_text = answer.result.kind == florence2::ResultKind::text;
    const std::string summary = !items.empty() ? "" : is_text ? " " + printable(answer.result.text) : " nothing found";
    text += fmt::format("  {}:{}{}\n{}", is_free_form ? "answer" : task_name(answer.request.task), summary,
                        answer.result.truncated ? " (cut off at the token limit)" : "", items);
  }
  return text;
}

}  // namespace pumice::cli
