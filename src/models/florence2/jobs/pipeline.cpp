#include "models/florence2/jobs/pipeline.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <unordered_map>
#include <utility>

#include "core/check.h"
#include "core/platform/file.h"
#include "core/platform/system.h"
#include "models/florence2/drawing/draw.h"
#include "models/florence2/jobs/picture_file.h"
#include "models/florence2/jobs/view.h"
#include "models/florence2/jobs/workers.h"

namespace pumice::florence2::jobs {
namespace {

void blame(Item& item, const std::exception& error) {
  item.error = error.what();
  if (!item.error.starts_with(item.path + ": ")) item.error = item.path + ": " + item.error;
}

/// Runs a step that can fail for one image without harming the others.
template <class Step>
void attempt(Item& item, const Step& step) {
  try {
    if (!item.failed()) step();
  } catch (const std::exception& error) {
    blame(item, error);
  }
}

std::string sidecar_text(const Item& item, const Job& job) {
  std::string text;
  for (const Answer& answer : item.answers) text += drawing::text_of(answer) + "\n";
  text.pop_back();
  return job.prefix + text + job.suffix + "\n";
}

/// How many batches may be answered while an earlier image, with a long answer, keeps them from being reported.
constexpr std::size_t most_unreported_batches = 64;
/// How long running requests wait for the next file. Going on without it costs a micro-batch that is not full.
constexpr std::chrono::seconds patience_for_a_file(1);

/// Images are loaded, asked about and reported in order. Their answers end in any order.
class Pipeline {
 public:
  Pipeline(ModelInUse& in_use, const Job& job, std::vector<Item> items)
      : model_(in_use.model),
        can_widen_(in_use.can_widen),
        job_(job),
        items_(std::move(items)),
        batch_size_(std::min<std::size_t>(job.batch > 0 ? job.batch : model_->default_batch(), items_.size())),
        stream_(model_->stream(static_cast<int>(batch_size_))),
        file_work_(items_.size()),
        workers_(std::min<std::size_t>(job.threads > 0 ? job.threads : platform::available_cores(), batch_size_)) {
    if (!job.draw_folder.empty()) font_.emplace(job.font);
  }

  void run(const std::function<void(Item)>& report) {
    start_loading();
    if (job_.candidates.empty() && !job_.questions.empty()) {
      model_->preload(job_.questions[0].request, static_cast<int>(batch_size_));
    }
    while (reported_ < items_.size()) {
      try {
        job_.candidates.empty() ? generate_some() : score_batch();
      } catch (const OverflowError& error) {
        if (!can_widen_) throw;
        widen(error);
      }
      for (; next_is_finished(); ++reported_) {
        if (file_work_[reported_].valid()) file_work_[reported_].get();
        report(std::exchange(items_[reported_], {}));
      }
    }
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// One of an item's questions.
  struct Asked {
    std::size_t item, question;
  };

  /// Keeps one batch loading, which is what bounds the memory.
  void start_loading() {
    for (; loading_ < std::min(taken_ + batch_size_, items_.size()); ++loading_) {
      Item& item = items_[loading_];
      file_work_[loading_] = workers_.start([this, &item] { attempt(item, [&] { load(item); }); });
    }
  }

  void load(Item& item) const {
    if (!item.view) item.view = std::make_shared<View>();
    item.view->load(item, *model_, job_.image_options);
    PUMICE_CHECK(!job_.sidecar || platform::is_file(item.path), "only a regular file can have a sidecar");
    PUMICE_CHECK(job_.targets.empty() || platform::is_file(item.path), "only a regular file can be in a dataset");
    for (const Question* question : item.questions) item.answers.push_back({question->request});
    item.unanswered = item.questions.size();
  }

  bool file_work_ends_by(std::size_t item, Clock::time_point deadline) const {
    return !file_work_[item].valid() || file_work_[item].wait_until(deadline) == std::future_status::ready;
  }

  bool next_is_finished() const {
    if (reported_ == taken_ || items_[reported_].unanswered > 0) return false;
    return stream_->empty() || file_work_ends_by(reported_, Clock::now());
  }

  /// Waits for the next item, and says whether it has questions to ask.
  bool take() {
    if (file_work_[taken_].valid()) file_work_[taken_].get();
    Item& item = items_[taken_++];
    last_taken_ = Clock::now();
    start_loading();
    // After an overflow, an item may come round again.
    if (item.unanswered > 0) item.unanswered = item.questions.size();
    if (item.unanswered == 0) item.view.reset();
    return item.unanswered > 0;
  }

  bool wants_an_item() const {
    if (taken_ == items_.size() || taken_ - reported_ >= most_unreported_batches * batch_size_) return false;
    return stream_->empty() || (stream_->has_room() && file_work_ends_by(taken_, last_taken_ + patience_for_a_file));
  }

  void generate_some() {
    while (wants_an_item()) {
      const std::size_t index = taken_;
      if (!take()) continue;
      View& view = *items_[index].view;
      if (!is_encoded(view)) set_encoded(view, stream_->encode(view.prepared()));
      for (std::size_t i = 0; i < items_[index].questions.size(); ++i) {
        if (items_[index].questions[i]->caption == nullptr) ask({index, i});
      }
    }
    for (Outcome<Result>& outcome : stream_->advance()) {
      const Asked asked = running_.extract(outcome.id()).mapped();
      const View& view = *items_[asked.item].view;
      record(asked, [&](Answer& answer) { answer.result = view.in_whole_image(std::move(outcome.get())); });
      ground_caption(asked);
    }
  }

  bool is_encoded(const View& view) const { return view.encoded && view.could_widen == can_widen_; }

  void set_encoded(View& view, const EncodedImage& image) const {
    view.encoded = image;
    view.could_widen = can_widen_;
  }

  void ask(Asked asked) {
    const Item& item = items_[asked.item];
    const Request request = item.view->within(item.answers[asked.question].request);
    try {
      running_[stream_->add(item.view->encoded.value(), request)] = asked;
    } catch (const Error& error) {
      if (!is_one_items_fault(asked, error)) throw;
      record(asked, [](Answer&) { throw; });
    }
  }

  /// Asks the questions whose text is this one's answer.
  void ground_caption(Asked caption) {
    Item& item = items_[caption.item];
    for (std::size_t i = caption.question + 1; i < item.questions.size(); ++i) {
      if (item.questions[i]->caption != item.questions[caption.question]) continue;
      item.answers[i].request.text = item.answers[caption.question].result.text;
      if (item.failed() || item.answers[i].request.text.empty()) {
        record({caption.item, i}, [](Answer& answer) { answer.result.kind = ResultKind::boxes; });
      } else {
        ask({caption.item, i});
      }
    }
  }

  /// Failed items do not count, so that every batch but the last has the size that was compiled.
  void score_batch() {
    std::vector<std::size_t> batch;
    std::vector<View*> views;
    std::vector<PreparedImage> prepared;
    while (taken_ < items_.size() && batch.size() < batch_size_) {
      if (!take()) continue;
      batch.push_back(taken_ - 1);
      View* const view = items_[batch.back()].view.get();
      if (is_encoded(*view) || (!views.empty() && views.back() == view)) continue;
      views.push_back(view);
      prepared.push_back(view->prepared());
    }
    const std::vector<EncodedImage> images = model_->encode(prepared);
    for (std::size_t i = 0; i < views.size(); ++i) set_encoded(*views[i], images[i]);
    for (const std::size_t index : batch) {
      for (std::size_t question = 0; question < items_[index].questions.size(); ++question) {
        record({index, question}, [&](Answer& answer) {
          const View& view = *items_[index].view;
          answer.candidates = model_->score(view.encoded.value(), view.within(answer.request), job_.candidates);
        });
      }
    }
  }

  /// A prompt that only this item has may be wrong, as by its length.
  bool is_one_items_fault(Asked asked, const Error& error) const {
    const Item& item = items_[asked.item];
    return error.kind() == ErrorKind::invalid_argument &&
           (item.line > 0 || item.questions[asked.question]->caption != nullptr);
  }

  /// Values that are not finite may be one image's doing, so that image fails alone.
  void record(Asked asked, const std::function<void(Answer&)>& fill) {
    Item& item = items_[asked.item];
    try {
      fill(item.answers[asked.question]);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported && !is_one_items_fault(asked, error)) throw;
      if (can_widen_ && dynamic_cast<const OverflowError*>(&error) != nullptr) throw;
      blame(item, error);
    }
    if (--item.unanswered > 0) return;
    item.view.reset();
    file_work_[asked.item] = write_files(item);
  }

  /// Lets go of the model, and takes every unanswered item again for the one that replaces it.
  void widen(const OverflowError& error) {
    can_widen_ = false;
    stream_.reset();
    running_.clear();
    for (std::size_t i = taken_; i < loading_; ++i) file_work_[i].wait();
    model_ = &job_.on_overflow(error);
    stream_ = model_->stream(static_cast<int>(batch_size_));
    taken_ = reported_;
  }

  /// No future when there is nothing to write.
  std::future<void> write_files(Item& item) {
    if (item.picture.empty() && item.sidecar.empty()) return {};
    return workers_.start([this, &item] {
      if (!item.picture.empty()) attempt(item, [&] { write_picture(item); });
      if (!item.sidecar.empty()) attempt(item, [&] { platform::write_file(item.sidecar, {sidecar_text(item, job_)}); });
    });
  }

  /// Decoding again costs less than holding a batch of full-size images.
  void write_picture(Item& item) const {
    Image image = item.original.empty() ? load_image(item.path, job_.image_options) : item.original;
    if (font_) drawing::draw_answers(image, item.answers, *font_);
    save_picture(item.picture, image, item.picture_mark);
  }

  const Model*& model_;
  bool& can_widen_;
  const Job& job_;
  std::vector<Item> items_;
  std::size_t batch_size_;
  std::optional<drawing::Font> font_;
  std::optional<Stream> stream_;
  std::unordered_map<std::int64_t, Asked> running_;  ///< By the stream's id.
  /// How many items have been reported, taken to be asked about, and given to the workers to load.
  std::size_t reported_ = 0, taken_ = 0, loading_ = 0;
  Clock::time_point last_taken_;
  std::vector<std::future<void>> file_work_;  ///< For each item: its loading, and later the writing of its files.
  Workers workers_;                           // last, so that its tasks end before what they use
};

}  // namespace

void answer_items(ModelInUse& model, const Job& job, std::vector<Item> items, const std::function<void(Item)>& report) {
  Pipeline(model, job, std::move(items)).run(report);
}

}  // namespace pumice::florence2::jobs
