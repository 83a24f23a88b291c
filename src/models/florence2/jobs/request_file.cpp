#include "models/florence2/jobs/request_file.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/check.h"
#include "formats/json.h"
#include "image/signature.h"
#include "models/florence2/jobs/file_kinds.h"
#include "models/florence2/tasks.h"

namespace pumice::florence2::jobs {
namespace {

constexpr std::size_t most_request_bytes = std::size_t{1} << 20;

// A null stands for a key that is absent, as in what pandas writes.

std::optional<std::string> text_member(const formats::Json& record, const char* key) {
  const formats::Json& value = formats::member(record, key);
  if (value.is_null()) return std::nullopt;
  PUMICE_CHECK(value.is_string(), "\"{}\" must be a string", key);
  return value.get<std::string>();
}

std::optional<Box> box_member(const formats::Json& record, const char* key) {
  const formats::Json& value = formats::member(record, key);
  if (value.is_null()) return std::nullopt;
  const auto is_pixel = [](const formats::Json& number) {
    return number.is_number() && std::abs(number.get<double>()) < 1e9;
  };
  PUMICE_CHECK(value.is_array() && value.size() == 4 && std::all_of(value.begin(), value.end(), is_pixel),
               "\"{}\" must be four numbers, [x1, y1, x2, y2] in pixels", key);
  const auto [x1, y1, x2, y2] = value.get<std::array<float, 4>>();
  PUMICE_CHECK(x1 <= x2 && y1 <= y2, "\"{}\" must be two corners, [x1, y1, x2, y2], with the top left one first", key);
  return Box{x1, y1, x2, y2};
}

/// What the line leaves out comes from the job's request.
Question question_in(const formats::Json& record, const Job& job) {
  static const std::set<std::string> keys = {"image", "task", "text", "region", "crop", "prompt"};
  for (const auto& item : record.items()) {
    PUMICE_CHECK(keys.contains(item.key()),
                 "unknown key \"{}\"; a request has image, task, text, region, crop and prompt", item.key());
  }
  Request request = job.requests[0];
  std::optional<std::string> label = job.task_label;
  const auto name = text_member(record, "task"), prompt = text_member(record, "prompt");
  if (name || prompt) {
    const std::optional<Task> task = name ? find_task(*name) : task_in_prompt(*prompt);
    PUMICE_CHECK(task || !name, "unknown task '{}'; a fine-tune's own goes in \"prompt\"", name.value_or(""));
    label = !task && request.task == Task::caption ? prompt : std::nullopt;
    request.task = task.value_or(request.task);
    request.prompt = prompt;
  }
  const TaskInput taken = request.prompt ? TaskInput::none : task_input(request.task);
  request.text = text_member(record, "text").value_or(taken == TaskInput::text ? request.text : "");
  if (const auto region = box_member(record, "region"); region || taken != TaskInput::region) request.region = region;
  prompt_of(request, {1, 1});  // Throws for an input that is missing, or not wanted.

  Question question = job.question_for(request, label);
  if (const std::optional<Box> crop = box_member(record, "crop")) {
    const auto pixel = [](float position) { return static_cast<int>(std::nearbyint(position)); };
    question.crop = {pixel(crop->x1), pixel(crop->y1), pixel(crop->x2), pixel(crop->y2)};
    const Box region = request.region.value_or(*crop);
    PUMICE_CHECK(region.x1 <= crop->x2 && crop->x1 <= region.x2 && region.y1 <= crop->y2 && crop->y1 <= region.y2,
                 "the region lies outside the crop; both count the whole image's pixels");
  }
  return question;
}

Input input_in(std::string_view line, std::size_t number, const Job& job) {
  Input input{.path = "", .line = number};
  try {
    const formats::Json record = formats::parse_json(line, "the request");
    input.path = text_member(record, "image").value_or("");
    PUMICE_CHECK(!input.path.empty() && input.path.find('\0') == std::string::npos,
                 "\"image\" must give a file's path");
    PUMICE_CHECK(!is_camera_raw_name(input.path), "{}: {}", input.path, image::camera_raw_refusal);
    input.question = std::make_shared<Question>(question_in(record, job));
  } catch (const Error& error) {
    input.error = error.what();
  }
  return input;
}

}  // namespace

RequestFile::RequestFile(const Job& job)
    : job_(job),
      file_(job.request_file == "-" ? platform::File::standard_input()
                                    : platform::File::for_reading(job.request_file)) {}

std::vector<Input> RequestFile::read() {
  std::vector<Input> inputs;
  const bool is_whole_file = file_.size() > 0;
  std::string piece(most_request_bytes, '\0');
  while (!has_ended_ && (inputs.empty() || is_whole_file)) {
    const std::size_t count = file_.read_some(piece.data(), piece.size());
    has_ended_ = count == 0;
    unread_.append(has_ended_ ? "\n" : std::string_view(piece).substr(0, count));
    take_lines(inputs);
  }
  return inputs;
}

void RequestFile::take_lines(std::vector<Input>& inputs) {
  if (lines_ == 0 && unread_.substr(0, 4).find('\0') != std::string::npos) {
    fail(ErrorKind::invalid_file, "{}: not UTF-8 text; save it as UTF-8", file_.path());
  }
  if (lines_ == 0 && unread_.starts_with("\xEF\xBB\xBF")) unread_.erase(0, 3);
  std::size_t start = 0;
  for (std::size_t end = 0; (end = unread_.find('\n', start)) != std::string::npos; start = end + 1) {
    const std::string_view line = std::string_view(unread_).substr(start, end - start);
    if (line.size() > most_request_bytes) break;
    ++lines_;
    if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    if (Input input = input_in(line, lines_, job_); is_in_shard(input)) inputs.push_back(std::move(input));
  }
  unread_.erase(0, start);
  if (unread_.size() > most_request_bytes) {
    fail(ErrorKind::invalid_file, "{}: line {} is longer than the limit of {} bytes", file_.path(), lines_ + 1,
         most_request_bytes);
  }
}

bool RequestFile::is_in_shard(const Input& input) {
  if (job_.shards == 1) return true;
  return image_numbers_.try_emplace(input.path, image_numbers_.size()).first->second % job_.shards == job_.shard;
}

}  // namespace pumice::florence2::jobs
