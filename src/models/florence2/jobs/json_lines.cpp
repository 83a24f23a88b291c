#include "models/florence2/jobs/json_lines.h"

#include <cmath>

#include <fmt/core.h>
#include <pumice/text.h>

#include "core/text.h"
#include "core/utf8.h"

namespace pumice::florence2::jobs {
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

const std::array<float, 8>& coordinates(const LabelledQuad& quad) { return quad.corners; }
std::array<float, 4> coordinates(const LabelledBox& shape) {
  return {shape.box.x1, shape.box.y1, shape.box.x2, shape.box.y2};
}

template <class Shapes, class Describe>
std::string json_shapes(const char* key, const Shapes& shapes, Describe describe) {
  return fmt::format(R"(, "{}": {}, "labels": {}, "scores": {})", key, json_list(shapes, describe),
                     json_list(shapes, [](const auto& shape) { return json_string(shape.label); }),
                     json_list(shapes, [](const auto& shape) { return json_number(shape.score); }));
}

std::string json_result(const Result& result) {
  const auto corners = [](const auto& shape) { return json_numbers(coordinates(shape)); };
  const auto rings = [](const auto& shape) { return json_list(shape.rings, json_numbers<std::vector<float>>); };
  std::string text = fmt::format(R"(, "text": {}, "tokens": {}, "truncated": {})", json_string(result.text),
                                 json_numbers(result.tokens), result.truncated);
  if (result.kind == ResultKind::boxes) text += json_shapes("bboxes", result.boxes, corners);
  if (result.kind == ResultKind::quads) text += json_shapes("quad_boxes", result.quads, corners);
  if (result.kind == ResultKind::polygons) text += json_shapes("polygons", result.polygons, rings);
  return text;
}

std::string json_candidate(const Candidate& candidate) {
  return fmt::format(R"({{"text": {}, "tokens": {}, "log_likelihood": {}}})", json_string(candidate.text),
                     json_numbers(candidate.tokens), json_number(candidate.log_likelihood));
}

std::string json_line_number(const Item& item) {
  return item.line == 0 ? "" : fmt::format(R"(, "line": {})", item.line);
}

}  // namespace

std::string json_opening(const std::string& path) {
  const std::string bytes = path_bytes(path);
  return fmt::format(R"({{"image": {}{})", json_string(path),
                     bytes.empty() ? "" : R"(, "image_hex": )" + json_string(bytes));
}

std::string json_line(const Item& item, std::size_t index) {
  const Question& question = *item.questions[index];
  const Answer& answer = item.answers[index];
  std::string line = fmt::format(R"({}{}, "width": {}, "height": {}, "task": {})", json_opening(item.path),
                                 json_line_number(item), item.size.width, item.size.height, json_string(question.tag));
  if (question.request.prompt) line += R"(, "prompt": )" + json_string(*question.request.prompt);
  if (!question.input.empty()) line += R"(, "input": )" + json_string(question.input);
  if (question.caption != nullptr) {
    line += fmt::format(R"(, "input": {}, "input_from": {})", json_string(answer.request.text),
                        json_string(question.caption->tag));
    const std::string& start = question.caption->request.starts_with;
    if (!start.empty()) line += R"(, "input_starts_with": )" + json_string(start);
  }
  if (const std::string& start = question.request.starts_with; !start.empty()) {
    line += R"(, "starts_with": )" + json_string(start);
  }
  if (question.crop) line += R"(, "crop": )" + json_numbers(*question.crop);
  if (!question.background.empty()) line += R"(, "background": )" + json_string(question.background);
  line += answer.candidates.empty() ? json_result(answer.result)
                                    : R"(, "candidates": )" + json_list(answer.candidates, json_candidate);
  if (!item.notice.empty()) line += R"(, "notice": )" + json_string(item.notice);
  line += R"(, "file_id": )" + json_string(item.file.contents);
  if (!item.file.time.empty()) line += R"(, "file_time": )" + json_string(item.file.time);
  return line + "}\n";
}

std::string json_error_line(const Item& item) {
  return fmt::format("{}{}, \"error\": {}}}\n", json_opening(item.path), json_line_number(item),
                     json_string(item.error));
}

std::string path_bytes(const std::string& path) {
  std::string hex;
  if (valid_utf8(path) == path) return hex;
  for (const char byte : path) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return hex;
}

}  // namespace pumice::florence2::jobs
