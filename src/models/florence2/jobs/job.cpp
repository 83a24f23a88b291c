#include "models/florence2/jobs/job.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/check.h"
#include "models/florence2/jobs/json_lines.h"
#include "models/florence2/jobs/pipeline.h"
#include "models/florence2/jobs/resume.h"

namespace pumice::florence2 {
namespace jobs {
namespace {

Question question_for(const Request& request, const JobOptions& options) {
  Question question{request, options.task_label.value_or(task_tag(request.task))};
  const TaskInput input = request.prompt ? TaskInput::none : task_input(request.task);
  if (input == TaskInput::text) question.input = request.text;
  if (const auto& box = request.region; box && input == TaskInput::region) {
    question.input = fmt::format("{},{},{},{}", box->x1, box->y1, box->x2, box->y2);
  }
  if (const auto& colour = options.image_options.background) {
    question.background = fmt::format("#{:02x}{:02x}{:02x}", (*colour)[0], (*colour)[1], (*colour)[2]);
  }
  return question;
}

/// Sends each finished image to the journal and the caller.
class Reporter {
 public:
  Reporter(const Job& job, Journal* journal, JobProgress progress) : job_(job), journal_(journal), progress_(progress) {
    if (job_.on_progress) job_.on_progress(progress_);
  }

  void report(Item item) {
    if (journal_ != nullptr) journal_->append(item);
    if (!item.notice.empty()) job_.notify(item.path + ": " + item.notice);
    if (!item.failed() && !item.sidecar.empty()) note_cut_answers(item);
    --progress_.remaining;
    ++(item.failed() ? progress_.failed : progress_.done);
    if (job_.on_image) job_.on_image(report_of(std::move(item)));
    if (job_.on_progress) job_.on_progress(progress_);
  }

  const JobProgress& progress() const { return progress_; }

 private:
  /// A sidecar holds the text alone, so it cannot say so itself.
  void note_cut_answers(const Item& item) const {
    for (const Answer& answer : item.answers) {
      if (!answer.result.truncated) continue;
      const std::string name = job_.task_label ? "answer" : task_name(answer.request.task);
      job_.notify(fmt::format("{}: the {} was cut off at the token limit", item.sidecar, name));
    }
  }

  static ImageReport report_of(Item item) {
    if (item.failed()) return {item.path, item.error, {}, json_error_line(item)};
    std::string lines;
    for (std::size_t i = 0; i < item.answers.size(); ++i) lines += json_line(item, i);
    return {std::move(item.path), "", std::move(item.answers), std::move(lines)};
  }

  const Job& job_;
  Journal* journal_;
  JobProgress progress_;
};

JobProgress run(const Job& job, const std::function<const Model&()>& load_model) {
  const auto [inputs, passed_over] = list_inputs(job);
  if (!passed_over.empty()) job.notify(passed_over);
  const auto journal = job.output.empty() ? nullptr : std::make_unique<Journal>(job);
  if (!job.draw_folder.empty()) platform::make_parent_folders(job.draw_folder + "/");
  auto [items, namesakes] = remaining_work(inputs, job, journal.get());
  if (namesakes > 0) {
    job.notify(fmt::format("{} describes other files under the names of {} image(s), which get lines of their own{}",
                           job.output, namesakes,
                           job.sidecar && !job.overwrite ? "; their sidecars are kept without --overwrite" : ""));
  }
  // With nothing to look at, there is no reason to download or load a model.
  const Model* const model = std::ranges::all_of(items, &Item::failed) ? nullptr : &load_model();
  Reporter reporter(job, journal.get(), {.done_before = inputs.size() - items.size(), .remaining = items.size()});
  if (model != nullptr) {
    answer_items(*model, job, std::move(items), [&](Item item) { reporter.report(std::move(item)); });
  } else {
    for (Item& item : items) reporter.report(std::move(item));
  }
  return reporter.progress();
}

}  // namespace

Job::Job(const JobOptions& options) : JobOptions(options) {
  PUMICE_CHECK(shard < shards, "run_job: shard {} is not one of {}, counted from 0", shard, shards);
  PUMICE_CHECK(batch >= 0 && threads >= 0, "run_job: batch and threads cannot be negative");
  PUMICE_CHECK(!requests.empty(), "run_job: there is no request");
  for (const Request& request : requests) {
    const Question question = question_for(request, options);
    const auto reads_the_same = [&](const Question& other) {
      return other.tag == question.tag && other.input == question.input && other.request.prompt == request.prompt;
    };
    PUMICE_CHECK(std::ranges::none_of(questions, reads_the_same),
                 "run_job: two requests for {} have one prompt and input, so their lines could not be told apart",
                 question.tag);
    questions.push_back(question);
  }
}

void Job::notify(const std::string& text) const {
  if (on_notice) on_notice(text);
}

}  // namespace jobs

JobProgress run_job(const JobOptions& options, const std::function<const Model&()>& model) {
  return jobs::run(jobs::Job(options), model);
}

}  // namespace pumice::florence2
