#include <pumice/florence2_job.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "core/check.h"
#include "models/florence2/jobs/export.h"
#include "models/florence2/jobs/json_lines.h"
#include "models/florence2/jobs/pipeline.h"
#include "models/florence2/jobs/request_file.h"
#include "models/florence2/jobs/resume.h"
#include "models/florence2/jobs/view.h"

namespace pumice::florence2 {
namespace jobs {
namespace {

ImageReport report_of(Item item) {
  if (item.failed()) return {item.path, item.error, {}, json_error_line(item)};
  std::string lines;
  for (std::size_t i = 0; i < item.answers.size(); ++i) lines += json_line(item, i);
  return {std::move(item.path), "", std::move(item.answers), std::move(lines)};
}

class JobRun {
 public:
  JobRun(const Job& job, const std::function<const Model&()>& load_model)
      : job_(job), load_model_(load_model), model_{.can_widen = job.on_overflow != nullptr} {}

  JobProgress run() {
    job_.request_file.empty() ? answer_images() : answer_requests();
    std::set<std::string> said;
    for (const DatasetTarget& target : job_.targets) {
      for (const std::string& notice : export_dataset(job_, target, journal_at(target.journal))) {
        if (said.insert(notice).second) job_.notify(notice);
      }
    }
    return progress_;
  }

 private:
  void answer_images() {
    const auto [inputs, passed_over] = list_inputs(job_);
    if (!passed_over.empty()) job_.notify(passed_over);
    if (job_.sidecar && job_.asks_for_shapes() && job_.targets.empty()) {
      job_.notify(
          "a sidecar holds shapes as raw <loc_N> tokens; --coco, --yolo and --masks write what other tools read");
    }
    open_journals();
    if (!job_.draw_folder.empty()) platform::make_parent_folders(job_.draw_folder + "/");
    answer(open_items(inputs));
  }

  void answer_requests() {
    RequestFile file(job_);
    open_journals();
    ViewCache views;
    for (std::vector<Input> lines = file.read(); !lines.empty(); lines = file.read()) {
      std::vector<Item> items = open_items(lines);
      for (const Item& item : items) unreported_[item.line];
      views.share_views(items);
      answer(std::move(items));
    }
  }

  /// Opens it if need be. `output` may be a dataset's journal too.
  Journal& journal_at(const std::string& path) {
    const auto [place, is_new] = journal_places_.try_emplace(platform::real_path(path), journals_.size());
    if (is_new) journals_.push_back(std::make_unique<Journal>(job_, path));
    return *journals_[place->second];
  }

  void open_journals() {
    if (!job_.output.empty()) journal_at(job_.output);
    for (const DatasetTarget& target : job_.targets) {
      // Someone who deletes a COCO file may mean to start again.
      if (!platform::exists(target.path) && platform::size_of(target.journal) > 0) {
        job_.notify(fmt::format("going on from the answers in {}; delete it to start afresh", target.journal));
      }
      journal_at(target.journal);
    }
  }

  std::vector<Item> open_items(const std::vector<Input>& inputs) {
    for (const DatasetTarget& target : job_.targets) {
      Journal& journal = journal_at(target.journal);
      for (const auto& other : journals_) {
        if (other.get() != &journal) journal.copy_answers(*other, inputs);
      }
    }
    auto [items, namesakes] = remaining_work(inputs, job_, journals_);
    if (namesakes > 0) {
      job_.notify(fmt::format("{} describes other files under the names of {} image(s), which get lines of their own{}",
                              job_.output.empty() ? job_.targets[0].journal : job_.output, namesakes,
                              job_.sidecar && !job_.overwrite ? "; their sidecars are kept without --overwrite" : ""));
    }
    progress_.done_before += inputs.size() - items.size();
    progress_.remaining += items.size();
    return std::move(items);
  }

  void answer(std::vector<Item> items) {
    // With nothing to look at, there is no reason to download or load a model.
    const bool needs_model = !std::ranges::all_of(items, &Item::failed);
    if (needs_model && model_.model == nullptr) model_.model = &load_model_();
    if (job_.on_progress) job_.on_progress(progress_);
    if (needs_model) return answer_items(model_, job_, std::move(items), [&](Item item) { report(std::move(item)); });
    for (Item& item : items) report(std::move(item));
  }

  /// Sends a finished item to the journals and the caller.
  void report(Item item) {
    const std::size_t line = item.line;
    if (item.failed() && line > 0) item.error = fmt::format("line {}: {}", line, item.error);
    for (const auto& journal : journals_) journal->append(item);
    if (!item.notice.empty()) job_.notify(item.path + ": " + item.notice);
    if (!item.failed() && !item.sidecar.empty()) note_cut_answers(item);
    --progress_.remaining;
    ++(item.failed() ? progress_.failed : progress_.done);
    unreported_[line] = job_.on_image ? report_of(std::move(item)) : ImageReport();
    while (!unreported_.empty() && unreported_.begin()->second) {
      const auto next = unreported_.extract(unreported_.begin());
      if (job_.on_image) job_.on_image(*next.mapped());
    }
    if (job_.on_progress) job_.on_progress(progress_);
  }

  /// A sidecar holds the text alone, so it cannot say so itself.
  void note_cut_answers(const Item& item) const {
    for (const Answer& answer : item.answers) {
      if (!answer.result.truncated) continue;
      const std::string name = job_.task_label ? "answer" : task_name(answer.request.task);
      job_.notify(fmt::format("{}: the {} was cut off at the token limit", item.sidecar, name));
    }
  }

  const Job& job_;
  const std::function<const Model&()>& load_model_;
  ModelInUse model_;
  std::vector<std::unique_ptr<Journal>> journals_;
  std::map<std::string, std::size_t> journal_places_;
  /// Requests run image by image, but the caller gets them in the order of their lines.
  std::map<std::size_t, std::optional<ImageReport>> unreported_;
  JobProgress progress_;
};

}  // namespace
}  // namespace jobs

JobProgress run_job(const JobOptions& options, const std::function<const Model&()>& model) {
  const jobs::Job job(options);
  return jobs::JobRun(job, model).run();
}

}  // namespace pumice::florence2
