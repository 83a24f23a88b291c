#include "models/florence2/jobs/job.h"

#include <algorithm>

#include "core/check.h"
#include "core/platform/folder.h"
#include "models/florence2/datasets/dataset.h"
#include "models/florence2/jobs/file_kinds.h"
#include "models/florence2/tasks.h"

namespace pumice::florence2::jobs {
namespace {

bool is_caption(const Request& request) {
  return request.task == Task::caption || request.task == Task::detailed_caption ||
         request.task == Task::more_detailed_caption;
}

}  // namespace

Job::Job(const JobOptions& options) : JobOptions(options) {
  PUMICE_CHECK(shard < shards, "run_job: shard {} is not one of {}, counted from 0", shard, shards);
  PUMICE_CHECK(batch >= 0 && threads >= 0, "run_job: batch and threads cannot be negative");
  PUMICE_CHECK(!requests.empty(), "run_job: there is no request");
  if (request_file.empty()) {
    questions.reserve(requests.size());  // They point to each other.
    for (const Request& request : requests) add_question(request);
  } else {
    PUMICE_CHECK(inputs.empty(), "with --requests, the lines name the images, and no argument can");
    PUMICE_CHECK(requests.size() == 1, "--requests takes one --task, for the lines that name none");
    PUMICE_CHECK(!sidecar && draw_folder.empty(), "--sidecar and --draw do not work with --requests");
  }
  if (sidecar) check_sidecars();
  add_datasets();
}

Question Job::question_for(const Request& request, const std::optional<std::string>& label) const {
  Question question{request, label.value_or(task_tag(request.task))};
  const TaskInput input = request.prompt ? TaskInput::none : task_input(request.task);
  if (input == TaskInput::text) question.input = request.text;
  if (const auto& box = request.region; box && input == TaskInput::region) {
    question.input = fmt::format("{},{},{},{}", box->x1, box->y1, box->x2, box->y2);
  }
  if (const auto& colour = image_options.background) {
    question.background = fmt::format("#{:02x}{:02x}{:02x}", (*colour)[0], (*colour)[1], (*colour)[2]);
  }
  return question;
}

void Job::add_question(const Request& request) {
  Question question = question_for(request, task_label);
  if (request.task == Task::ground && !request.prompt && request.text.empty()) {
    for (const Question& earlier : questions) {
      if (is_caption(earlier.request)) question.caption = &earlier;
    }
    PUMICE_CHECK(question.caption != nullptr && candidates.empty(),
                 "the task 'ground' needs --text, or a caption task before it and no --score");
  }
  const auto reads_the_same = [&](const Question& other) {
    return other.tag == question.tag && other.input == question.input && other.caption == question.caption &&
           other.request.prompt == request.prompt && other.request.starts_with == request.starts_with;
  };
  PUMICE_CHECK(std::ranges::none_of(questions, reads_the_same),
               "run_job: two requests for {} have one prompt and input, so their lines could not be told apart",
               question.tag);
  questions.push_back(question);
}

bool Job::asks_for_shapes() const {
  const auto gives_shapes = [](const Request& request) { return reading_of(request.task) != Reading::text; };
  return candidates.empty() && (!request_file.empty() || std::ranges::any_of(requests, gives_shapes));
}

void Job::check_sidecars() {
  if (!sidecar_extension.starts_with('.')) sidecar_extension.insert(0, ".");
  PUMICE_CHECK(!sidecar_extension.ends_with('.') && sidecar_extension.find_first_of("/\\:") == std::string::npos,
               "--sidecar-extension must be the end of a file's name, such as caption");
  const std::string name = "photo" + sidecar_extension;
  PUMICE_CHECK(!is_image_name(name) && !is_camera_raw_name(name), "sidecars that end in {} could replace images",
               sidecar_extension);
}

void Job::add_datasets() {
  const auto& [coco, yolo, masks, classes] = dataset;
  if (!coco.empty()) targets.push_back({coco, coco + ".jsonl", datasets::write_coco});
  if (!yolo.empty()) targets.push_back({yolo, yolo + "/answers.jsonl", datasets::write_yolo});
  if (!masks.empty()) targets.push_back({masks, masks + "/answers.jsonl", datasets::write_masks});
  PUMICE_CHECK(!targets.empty() || classes.empty(), "--classes is for --coco, --yolo and --masks");
  PUMICE_CHECK(targets.empty() || asks_for_shapes(),
               "--coco, --yolo and --masks need a task that gives boxes or polygons, such as detect, and no --score");
  for (const DatasetTarget& target : targets) {
    PUMICE_CHECK(target.path != "-", "a dataset cannot go to standard output");
    PUMICE_CHECK(output.empty() || platform::real_path(output) != platform::real_path(target.path),
                 "{}: --output and a dataset each need a name of their own", output);
  }
  datasets::check_options(dataset);
}

void Job::notify(const std::string& text) const {
  if (on_notice) on_notice(text);
}

}  // namespace pumice::florence2::jobs
