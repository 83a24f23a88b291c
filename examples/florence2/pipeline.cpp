#include "florence2/pipeline.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <span>
#include <utility>

#include "core/check.h"
#include "core/platform/file.h"
#include "core/thread_pool.h"
#include "florence2/draw.h"
#include "florence2/format.h"
#include "florence2/picture_file.h"
#include "florence2/workers.h"

namespace pumice::cli {
namespace {

void blame(Job& job, const std::exception& error) {
  job.error = error.what();
  if (!job.error.starts_with(job.path + ": ")) job.error = job.path + ": " + job.error;
}

/// Runs a step that can fail for one image without harming the others.
template <class Step>
void attempt(Job& job, const Step& step) {
  try {
    if (!job.failed()) step();
  } catch (const std::exception& error) {
    blame(job, error);
  }
}

/// One image's part in a question.
struct Asked {
  Job* job;
  Answer* answer;
  florence2::EncodedImage image;
};

class Pipeline {
 public:
  Pipeline(const florence2::Model& model, const Options& options, std::vector<Job> jobs)
      : model_(model),
        options_(options),
        jobs_(std::move(jobs)),
        batch_size_(std::min<std::size_t>(options.batch > 0 ? options.batch : model.default_batch(), jobs_.size())),
        workers_(std::min<std::size_t>(
            options.device.options.threads > 0 ? options.device.options.threads : available_cores(), batch_size_)) {
    if (!options.draw_folder.empty()) font_.emplace(options.font);
  }

  void run(const std::function<void(const Job&)>& report) {
    start_loading();
    if (options_.candidates.empty()) model_.preload(options_.questions[0].request, static_cast<int>(batch_size_));
    while (!loading_.empty()) {
      const std::span<Job> batch = take_batch();
      answer(batch);
      std::vector<std::future<void>> writing;
      for (Job& job : batch) writing.push_back(write_files(job));
      for (std::size_t i = 0; i < batch.size(); ++i) {
        if (writing[i].valid()) writing[i].get();
        report(std::exchange(batch[i], {}));
      }
    }
  }

 private:
  /// Keeps one batch loading, which is what bounds the memory.
  void start_loading() {
    while (loading_.size() < batch_size_ && taken_ + loading_.size() < jobs_.size()) {
      Job& job = jobs_[taken_ + loading_.size()];
      loading_.push_back(workers_.start([this, &job] { attempt(job, [&] { load(job); }); }));
    }
  }

  void load(Job& job) const {
    // Before the pixels: if the file is replaced in between, the next run does it again.
    FileIdentifier identifier(job.path);
    ImageOptions image_options = options_.image_options;
    image_options.notice = &job.notice;
    const Image image = load_image(job.path, image_options);
    if (options_.json || !options_.output.empty()) job.file = identifier.id();
    PUMICE_CHECK(!options_.sidecar || platform::is_file(job.path), "only a regular file can have a sidecar");
    job.prepared = model_.prepare(image);
    if (!job.picture.empty() && !platform::is_file(job.path)) job.original = image;
  }

  /// Failed jobs do not count, so that every batch but the last has the size that was compiled.
  std::span<Job> take_batch() {
    const std::size_t first = taken_;
    for (std::size_t good = 0; good < batch_size_ && !loading_.empty();) {
      loading_.front().get();
      loading_.pop_front();
      if (!jobs_[taken_++].failed()) ++good;
      start_loading();
    }
    return std::span(jobs_).subspan(first, taken_ - first);
  }

  std::vector<florence2::EncodedImage> encode(const std::vector<Job*>& jobs) const {
    std::vector<florence2::PreparedImage> prepared;
    prepared.reserve(jobs.size());
    for (Job* job : jobs) prepared.push_back({std::exchange(job->prepared.pixels, {}), job->prepared.original});
    return model_.encode(prepared);
  }

  void answer(std::span<Job> batch) const {
    std::vector<Job*> jobs;
    for (Job& job : batch) {
      if (!job.failed()) jobs.push_back(&job);
    }
    if (jobs.empty()) return;
    const std::vector<florence2::EncodedImage> encoded = encode(jobs);
    for (const Question& question : options_.questions) {
      std::vector<Asked> asked;
      for (std::size_t i = 0; i < jobs.size(); ++i) {
        for (Answer& answer : jobs[i]->answers) {
          if (answer.question == &question && !jobs[i]->failed()) asked.push_back({jobs[i], &answer, encoded[i]});
        }
      }
      if (!asked.empty()) ask_or_blame(question.request, asked);
    }
  }

  /// One image can overflow f16, which fails its whole batch. Halving the batch finds it.
  void ask_or_blame(const florence2::Request& request, std::span<const Asked> asked) const {
    try {
      ask(request, asked);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw;
      if (asked.size() == 1) return blame(*asked[0].job, error);
      ask_or_blame(request, asked.first(asked.size() / 2));
      ask_or_blame(request, asked.subspan(asked.size() / 2));
    }
  }

  void ask(const florence2::Request& request, std::span<const Asked> asked) const {
    if (!options_.candidates.empty()) {
      for (const Asked& one : asked) one.answer->candidates = model_.score(one.image, request, options_.candidates);
      return;
    }
    std::vector<florence2::EncodedImage> images;
    for (const Asked& one : asked) images.push_back(one.image);
    std::vector<florence2::Result> results = model_.run(images, request);
    for (std::size_t i = 0; i < asked.size(); ++i) asked[i].answer->result = std::move(results[i]);
  }

  /// No future when there is nothing to write.
  std::future<void> write_files(Job& job) {
    if (job.picture.empty() && job.sidecar.empty()) return {};
    return workers_.start([this, &job] {
      if (!job.picture.empty()) attempt(job, [&] { write_picture(job); });
      if (!job.sidecar.empty()) attempt(job, [&] { platform::write_file(job.sidecar, {sidecar_text(job)}); });
    });
  }

  /// Decoding again costs less than holding a batch of full-size images.
  void write_picture(Job& job) const {
    Image image = job.original.empty() ? load_image(job.path, options_.image_options) : job.original;
    if (font_) draw_answers(image, job.answers, *font_);
    save_picture(job.picture, image, job.picture_mark);
  }

  const florence2::Model& model_;
  const Options& options_;
  std::vector<Job> jobs_;
  std::size_t batch_size_;
  std::optional<Font> font_;
  std::size_t taken_ = 0;
  std::deque<std::future<void>> loading_;  ///< For the jobs from `taken_` on.
  Workers workers_;                        // last, so that its tasks end before what they use
};

}  // namespace

void run_jobs(const florence2::Model& model, const Options& options, std::vector<Job> jobs,
              const std::function<void(const Job&)>& report) {
  Pipeline(model, options, std::move(jobs)).run(report);
}

}  // namespace pumice::cli
