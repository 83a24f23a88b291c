#include "models/florence2/jobs/export.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <set>
#include <utility>

#include "core/check.h"
#include "formats/json.h"
#include "models/florence2/datasets/dataset.h"
#include "models/florence2/jobs/workers.h"

namespace pumice::florence2::jobs {
namespace {

using formats::Json;

/// What one line says.
struct Finding {
  std::string path;
  std::optional<FileId> file;
  Size size;
  Answer answer;
};
/// For one image, by question, in the order written.
using Findings = std::map<std::string, std::vector<Finding>>;

std::string path_in(const Json& record) {
  const std::string hex = record.value("image_hex", "");
  std::string path = hex.empty() ? record.at("image").get<std::string>() : "";
  for (std::size_t i = 0; i < hex.size(); i += 2) path += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
  return path;
}

/// Of kind `text` when the line has no list of shapes.
Result shapes_in(const Json& record) {
  Result result;
  result.truncated = record.value("truncated", false);
  const auto read = [&](const char* key, ResultKind kind, const auto& add) {
    if (!record.contains(key)) return;
    result.kind = kind;
    for (std::size_t i = 0; i < record.at(key).size(); ++i) {
      const Json& score = record.at("scores").at(i);
      add(record.at("labels").at(i).get<std::string>(), record.at(key).at(i), score.is_null() ? 0 : score.get<float>());
    }
  };
  read("bboxes", ResultKind::boxes, [&](std::string label, const Json& numbers, float score) {
    const auto [x1, y1, x2, y2] = numbers.get<std::array<float, 4>>();
    result.boxes.push_back({std::move(label), {x1, y1, x2, y2}, score});
  });
  read("quad_boxes", ResultKind::quads, [&](std::string label, const Json& numbers, float score) {
    result.quads.push_back({std::move(label), numbers.get<std::array<float, 8>>(), score});
  });
  read("polygons", ResultKind::polygons, [&](std::string label, const Json& rings, float score) {
    result.polygons.push_back({std::move(label), rings.get<std::vector<std::vector<float>>>(), score});
  });
  return result;
}

Finding finding_in(const Journal::Line& line) {
  const Json& record = line.record;
  Request request{.task = find_task(record.value("task", "")).value_or(Task::caption)};
  if (task_input(request.task) == TaskInput::text) request.text = record.value("input", "");
  return {path_in(record),
          line.file,
          {record.at("width").get<int>(), record.at("height").get<int>()},
          {std::move(request), shapes_in(record)}};
}

/// The latest answer to each question for the file that is there now. No answers if there is none. Adds to `gone` the
/// other files that had its name: it may have replaced them, or they may lie in another run's working folder.
DatasetImage current_answers(Findings& findings, std::atomic<std::size_t>& gone) {
  DatasetImage image{findings.begin()->second[0].path, {}};
  std::optional<FileIdentifier> identifier;
  if (platform::is_file(image.path)) identifier.emplace(image.path);
  std::set<std::string> others;
  for (auto& [question, lines] : findings) {
    Finding* latest = nullptr;
    for (Finding& line : lines) {
      if (identifier && (!line.file || identifier->matches(*line.file))) {
        latest = &line;
      } else {
        others.insert(line.file ? line.file->contents : "");
      }
    }
    if (latest == nullptr) continue;
    image.size = latest->size;
    image.answers.push_back(std::move(latest->answer));
  }
  gone += others.size();
  return image;
}

}  // namespace

std::vector<std::string> export_dataset(const Job& job, const DatasetTarget& target, Journal& journal) {
  // The shard that ends last then writes last, with the lines of all.
  const Journal::Lock turn = journal.wait_for_export();
  std::map<std::string, Findings> by_image;
  std::set<std::string> other_questions;
  journal.for_each_answer([&](const Journal::Line& line) {
    if (!line.record.contains("labels")) return;
    try {
      by_image[line.image_key][line.question_key].push_back(finding_in(line));
    } catch (const std::exception&) {
      fail(ErrorKind::invalid_file, "{}: the shapes of a line are damaged; remove it: {}", target.journal,
           line.text.substr(0, 100));
    }
    other_questions.insert(line.question_key);
  });
  for (const Question& question : job.questions) other_questions.erase(question_key(question, job.candidates));

  std::vector<Findings*> findings;
  findings.reserve(by_image.size());
  for (auto& [key, found] : by_image) findings.push_back(&found);
  std::vector<DatasetImage> images(findings.size());
  std::atomic<std::size_t> gone = 0;
  for_each_index(images.size(), disk_threads, [&](std::size_t i) { images[i] = current_answers(*findings[i], gone); });
  by_image.clear();
  std::erase_if(images, [](const DatasetImage& image) { return image.answers.empty(); });
  // A run from the wrong folder finds no image, and must not empty the dataset.
  if (images.empty()) return {target.path + " was not written, since no image has an answer with shapes"};

  std::vector<std::string> folders = job.inputs;
  std::erase_if(folders, [](const std::string& path) { return !platform::is_folder(path); });
  const datasets::Dataset dataset = datasets::gather(images, job.dataset.classes, folders);
  target.write(dataset, target.path);
  std::vector<std::string> notices = dataset.notices;
  if (gone > 0) {
    notices.push_back(fmt::format(
        "left out {} image(s) of earlier runs, now missing or changed, or named from another folder", gone.load()));
  }
  if (!other_questions.empty() && job.request_file.empty()) {
    notices.push_back(fmt::format(
        "{} also has the shapes of {} other task(s) or text(s), from earlier runs; delete {} to start afresh",
        target.path, other_questions.size(), target.journal));
  }
  return notices;
}

}  // namespace pumice::florence2::jobs
