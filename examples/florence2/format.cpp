#include "florence2/format.h"

#include <cmath>

#include <fmt/core.h>

#include "common/terminal.h"
#include "core/text.h"
#include "core/utf8.h"

namespace pumice::cli {
namespace {

template <class Items, class Describe>
std::string json_list(const Items& items, Describe describe) {
  return fmt::format("[{}]", join(items, describe));
}

template <class Number>
std::string json_number(Number number) {
  return std::isfinite(number) ? fmt::format("{}", number) : "null";
}

template <class Numbers>
std::string json_numbers(const Numbers& numbers) {
  return json_list(numbers, json_number<typename Numbers::value_type>);
}

const std::array<float, 8>& coordinates(const florence2::LabelledQuad& quad) { return quad.corners; }
std::array<float, 4> coordinates(const florence2::LabelledBox& shape) {
  return {shape.box.x1, shape.box.y1, shape.box.x2, shape.box.y2};
}

template <class Shapes, class Describe>
std::string json_shapes(const char* key, const Shapes& shapes, Describe describe) {
  return fmt::format(R"(, "{}": {}, "labels": {}, "scores": {})", key, json_list(shapes, describe),
                     json_list(shapes, [](const auto& shape) { return json_string(shape.label); }),
                     json_list(shapes, [](const auto& shape) { return json_number(shape.score); }));
}

std::string json_result(const florence2::Result& result) {
  const auto corners = [](const auto& shape) { return json_numbers(coordinates(shape)); };
  const auto rings = [](const auto& shape) { return json_list(shape.rings, json_numbers<std::vector<float>>); };
  std::string text = fmt::format(R"(, "text": {}, "tokens": {}, "truncated": {})", json_string(result.text),
                                 json_numbers(result.tokens), result.truncated);
  if (result.kind == florence2::ResultKind::boxes) text += json_shapes("bboxes", result.boxes, corners);
  if (result.kind == florence2::ResultKind::quads) text += json_shapes("quad_boxes", result.quads, corners);
  if (result.kind == florence2::ResultKind::polygons) text += json_shapes("polygons", result.polygons, rings);
  return text;
}

std::string json_candidate(const florence2::Candidate& candidate) {
  return fmt::format(R"({{"text": {}, "tokens": {}, "log_likelihood": {}}})", json_string(candidate.text),
                     json_numbers(candidate.tokens), json_number(candidate.log_likelihood));
}

std::string json_opening(const std::string& path) {
  const std::string bytes = path_bytes(path);
  return fmt::format(R"({{"image": {}{})", json_string(path),
                     bytes.empty() ? "" : R"(, "image_hex": )" + json_string(bytes));
}

template <class Numbers>
std::string readable_points(const Numbers& numbers) {
  return json_list(numbers, [](float number) { return std::to_string(std::lround(number)); });
}

/// One line for each shape or candidate.
std::string readable_items(const Answer& answer) {
  std::string text;
  const auto add = [&](const auto& shape, const std::string& place) {
    text += fmt::format("    {}{}{}  score {:.2f}\n", printable(shape.label), shape.label.empty() ? "" : "  ", place,
                        shape.score);
  };
  for (const auto& box : answer.result.boxes) add(box, readable_points(coordinates(box)));
  for (const auto& quad : answer.result.quads) add(quad, readable_points(coordinates(quad)));
  for (const auto& polygon : answer.result.polygons)
    add(polygon, join(polygon.rings, readable_points<std::vector<float>>));
  for (const florence2::Candidate& candidate : answer.candidates) {
    text += fmt::format("    {:9.3f}  {}\n", candidate.log_likelihood, printable(candidate.text));
  }
  return text;
}

}  // namespace

std::string json_line(const Job& job, const Answer& answer) {
  const Question& question = *answer.question;
  std::string line = fmt::format(R"({}, "width": {}, "height": {}, "task": {})", json_opening(job.path),
                                 job.prepared.original.width, job.prepared.original.height, json_string(question.tag));
  if (question.request.prompt) line += R"(, "prompt": )" + json_string(*question.request.prompt);
  if (!question.input.empty()) line += R"(, "input": )" + json_string(question.input);
  if (!question.background.empty()) line += R"(, "background": )" + json_string(question.background);
  line += answer.candidates.empty() ? json_result(answer.result)
                                    : R"(, "candidates": )" + json_list(answer.candidates, json_candidate);
  if (!job.notice.empty()) line += R"(, "notice": )" + json_string(job.notice);
  line += R"(, "file_id": )" + json_string(job.file.contents);
  if (!job.file.time.empty()) line += R"(, "file_time": )" + json_string(job.file.time);
  return line + "}\n";
}

std::string json_error_line(const Job& job) {
  return fmt::format("{}, \"error\": {}}}\n", json_opening(job.path), json_string(job.error));
}

std::string readable_text(const Job& job) {
  std::string text = printable(job.path) + "\n";
  for (const Answer& answer : job.answers) {
    const std::string items = readable_items(answer);
    const bool is_text = answer.result.kind == florence2::ResultKind::text;
    const std::string summary = !items.empty() ? "" : is_text ? " " + printable(answer.result.text) : " nothing found";
    text += fmt::format("  {}:{}{}\n{}", answer.question->name, summary,
                        answer.result.truncated ? " (cut off at the token limit)" : "", items);
  }
  return text;
}

std::string sidecar_text(const Job& job) {
  std::string text;
  for (const Answer& answer : job.answers) text += answer.text() + "\n";
  return text;
}

std::string path_bytes(const std::string& path) {
  std::string hex;
  if (valid_utf8(path) == path) return hex;
  for (const char byte : path) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return hex;
}

}  // namespace pumice::cli
