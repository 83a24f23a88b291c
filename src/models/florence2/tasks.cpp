#include "models/florence2/tasks.h"

#include <algorithm>
#include <cmath>

#include "core/check.h"
#include "models/florence2/vocabulary.h"

namespace pumice::florence2 {
namespace {

struct TaskFacts {
  const char* name;
  const char* tag;
  Reading reading;
  const char* prompt;
  TaskInput input = TaskInput::none;
  const char* after_input = "";
};

// In the order of `Task`. The prompts are the ones that the model was trained on, so not a letter may change.
constexpr TaskFacts task_table[] = {
    {"caption", "CAPTION", Reading::text, "What does the image describe?"},
    {"detailed-caption", "DETAILED_CAPTION", Reading::text, "Describe in detail what is shown in the image."},
    {"more-detailed-caption", "MORE_DETAILED_CAPTION", Reading::text,
     "Describe with a paragraph what is shown in the image."},
    {"ocr", "OCR", Reading::text, "What is the text in the image?"},
    {"ocr-regions", "OCR_WITH_REGION", Reading::quads, "What is the text in the image, with regions?"},
    {"detect", "OD", Reading::boxes, "Locate the objects with category name in the image."},
    {"dense-captions", "DENSE_REGION_CAPTION", Reading::boxes,
     "Locate the objects in the image, with their descriptions."},
    {"proposals", "REGION_PROPOSAL", Reading::unlabelled_boxes, "Locate the region proposals in the image."},
    {"ground", "CAPTION_TO_PHRASE_GROUNDING", Reading::grounded_boxes,
     "Locate the phrases in the caption: ", TaskInput::text},
    {"segment", "REFERRING_EXPRESSION_SEGMENTATION", Reading::unlabelled_polygons, "Locate ", TaskInput::text,
     " in the image with mask"},
    {"segment-region", "REGION_TO_SEGMENTATION", Reading::unlabelled_polygons, "What is the polygon mask of region ",
     TaskInput::region},
    {"find", "OPEN_VOCABULARY_DETECTION", Reading::polygons_or_boxes, "Locate ", TaskInput::text, " in the image."},
    {"region-category", "REGION_TO_CATEGORY", Reading::text, "What is the region ", TaskInput::region, "?"},
    {"region-description", "REGION_TO_DESCRIPTION", Reading::text, "What does the region ", TaskInput::region,
     " describe?"},
    {"region-ocr", "REGION_TO_OCR", Reading::text, "What text is in the region ", TaskInput::region, "?"},
};

const TaskFacts& facts_of(Task task) {
  const auto index = static_cast<std::size_t>(task);
  PUMICE_CHECK(index < std::size(task_table), "there is no task number {}", static_cast<int>(task));
  return task_table[index];
}

bool equal_ignoring_case(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [&](char x, char y) { return lower(x) == lower(y); });
}

float bin_width(int extent) { return static_cast<float>(extent / static_cast<double>(location_bins)); }

/// A model card's tag stands for its task's prompt, and the rest is the task's input.
std::string expand_tag(const std::string& prompt) {
  const std::optional<Task> task = task_in_prompt(prompt);
  if (!task) return prompt;
  const TaskFacts& facts = facts_of(*task);
  const std::string tag = task_tag(*task);
  const std::string input = trimmed(std::string(prompt).erase(prompt.find(tag), tag.size()));
  PUMICE_CHECK(input.empty() || facts.input != TaskInput::none, "the tag {} takes no text after it", tag);
  PUMICE_CHECK(!input.empty() || facts.input == TaskInput::none, "the tag {} needs {} after it", tag,
               facts.input == TaskInput::text ? "a text" : "four <loc_N> tokens");
  return facts.prompt + input + facts.after_input;
}

}  // namespace

std::vector<Task> all_tasks() {
  std::vector<Task> tasks(std::size(task_table));
  for (std::size_t i = 0; i < tasks.size(); ++i) tasks[i] = static_cast<Task>(i);
  return tasks;
}

std::string task_name(Task task) { return facts_of(task).name; }
std::string task_tag(Task task) { return fmt::format("<{}>", facts_of(task).tag); }
TaskInput task_input(Task task) { return facts_of(task).input; }
Reading reading_of(Task task) { return facts_of(task).reading; }

std::optional<Task> find_task(std::string_view name) {
  if (name.starts_with('<') && name.ends_with('>')) name = name.substr(1, name.size() - 2);
  for (const Task task : all_tasks()) {
    if (equal_ignoring_case(name, facts_of(task).name) || equal_ignoring_case(name, facts_of(task).tag)) return task;
  }
  return std::nullopt;
}

std::optional<Task> task_in_prompt(std::string_view prompt) {
  const std::string text = trimmed(prompt);
  for (const Task task : all_tasks()) {
    // transformers also takes an input that comes before its tag.
    const std::size_t at = text.find(task_tag(task));
    if (at == 0 || (at != std::string::npos && task_input(task) != TaskInput::none)) return task;
  }
  return std::nullopt;
}

std::string region_tokens(const Box& box, Size size) {
  for (const float coordinate : {box.x1, box.y1, box.x2, box.y2}) {
    PUMICE_CHECK(std::isfinite(coordinate), "a region has the coordinate {}", coordinate);
  }
  return fmt::format("<loc_{}><loc_{}><loc_{}><loc_{}>", bin_of_pixel(box.x1, size.width),
                     bin_of_pixel(box.y1, size.height), bin_of_pixel(box.x2, size.width),
                     bin_of_pixel(box.y2, size.height));
}

std::string prompt_of(const Request& request, Size size) {
  const TaskFacts& facts = facts_of(request.task);
  const TaskInput taken = request.prompt ? TaskInput::none : facts.input;
  const std::string taker = request.prompt ? "a free-form prompt" : fmt::format("the task {}", facts.name);
  PUMICE_CHECK(request.text.empty() || taken == TaskInput::text, "{} takes no separate text", taker);
  PUMICE_CHECK(!request.region || taken == TaskInput::region, "{} takes no separate region", taker);
  if (request.prompt) return expand_tag(*request.prompt);
  std::string input;
  if (facts.input == TaskInput::text) {
    input = trimmed(request.text);
    PUMICE_CHECK(!input.empty(), "the task {} needs a text", facts.name);
  } else if (facts.input == TaskInput::region) {
    PUMICE_CHECK(request.region, "the task {} needs a region", facts.name);
    input = region_tokens(*request.region, size);
  }
  return facts.prompt + input + facts.after_input;
}

int bin_of_pixel(float pixel, int extent) {
  return static_cast<int>(std::clamp<float>(std::floor(pixel / bin_width(extent)), 0, location_bins - 1));
}

float pixel_of_bin(int bin, int extent) { return (static_cast<float>(bin) + 0.5F) * bin_width(extent); }

}  // namespace pumice::florence2
