#include "models/florence2/jobs/pipeline.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <span>
#include <utility>

#include "core/check.h"
#include "core/platform/file.h"
#include "core/platform/system.h"
#include "models/florence2/drawing/draw.h"
#include "models/florence2/jobs/picture_file.h"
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

std::string sidecar_text(const Item& item) {
  std::string text;
  for (const Answer& answer : item.answers) text += drawing::text_of(answer) + "\n";
  return text;
}

/// One image's part in a question.
struct Asked {
  Item* item;
  Answer* answer;
  EncodedImage image;
};

class Pipeline {
 public:
  Pipeline(const Model& model, const Job& job, std::vector<Item> items)
      : model_(model),
        job_(job),
        items_(std::move(items)),
        batch_size_(std::min<std::size_t>(job.batch > 0 ? job.batch : model.default_batch(), items_.size())),
        workers_(std::min<std::size_t>(job.threads > 0 ? job.threads : platform::available_cores(), batch_size_)) {
    if (!job.draw_folder.empty()) font_.emplace(job.font);
  }

  void run(const std::function<void(Item)>& report) {
    start_loading();
    if (job_.candidates.empty()) model_.preload(job_.questions[0].request, static_cast<int>(batch_size_));
    while (!loading_.empty()) {
      const std::span<Item> batch = take_batch();
      answer(batch);
      std::vector<std::future<void>> writing;
      for (Item& item : batch) writing.push_back(write_files(item));
      for (std::size_t i = 0; i < batch.size(); ++i) {
        if (writing[i].valid()) writing[i].get();
        report(std::exchange(batch[i], {}));
      }
    }
  }

 private:
  /// Keeps one batch loading, which is what bounds the memory.
  void start_loading() {
    while (loading_.size() < batch_size_ && taken_ + loading_.size() < items_.size()) {
      Item& item = items_[taken_ + loading_.size()];
      loading_.push_back(workers_.start([this, &item] { attempt(item, [&] { load(item); }); }));
    }
  }

  void load(Item& item) const {
    // Before the pixels: if the file is replaced in between, the next run does it again.
    FileIdentifier identifier(item.path);
    ImageOptions image_options = job_.image_options;
    image_options.notice = &item.notice;
    const Image image = load_image(item.path, image_options);
    item.file = identifier.id();
    PUMICE_CHECK(!job_.sidecar || platform::is_file(item.path), "only a regular file can have a sidecar");
    item.prepared = model_.prepare(image);
    for (const Question* question : item.questions) item.answers.push_back({question->request});
    if (!item.picture.empty() && !platform::is_file(item.path)) item.original = image;
  }

  /// Failed items do not count, so that every batch but the last has the size that was compiled.
  std::span<Item> take_batch() {
    const std::size_t first = taken_;
    for (std::size_t good = 0; good < batch_size_ && !loading_.empty();) {
      loading_.front().get();
      loading_.pop_front();
      if (!items_[taken_++].failed()) ++good;
      start_loading();
    }
    return std::span(items_).subspan(first, taken_ - first);
  }

  std::vector<EncodedImage> encode(const std::vector<Item*>& items) const {
    std::vector<PreparedImage> prepared;
    prepared.reserve(items.size());
    for (Item* item : items) prepared.push_back({std::exchange(item->prepared.pixels, {}), item->prepared.original});
    return model_.encode(prepared);
  }

  void answer(std::span<Item> batch) const {
    std::vector<Item*> items;
    for (Item& item : batch) {
      if (!item.failed()) items.push_back(&item);
    }
    if (items.empty()) return;
    const std::vector<EncodedImage> encoded = encode(items);
    for (const Question& question : job_.questions) {
      std::vector<Asked> asked;
      for (std::size_t i = 0; i < items.size(); ++i) {
        Item& item = *items[i];
        const auto open = std::ranges::find(item.questions, &question);
        if (open == item.questions.end() || item.failed()) continue;
        asked.push_back({&item, &item.answers[open - item.questions.begin()], encoded[i]});
      }
      if (!asked.empty()) ask_or_blame(question.request, asked);
    }
  }

  /// One image can overflow f16, which fails its whole batch. Halving the batch finds it.
  void ask_or_blame(const Request& request, std::span<const Asked> asked) const {
    try {
      ask(request, asked);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unsupported) throw;
      if (asked.size() == 1) return blame(*asked[0].item, error);
      ask_or_blame(request, asked.first(asked.size() / 2));
      ask_or_blame(request, asked.subspan(asked.size() / 2));
    }
  }

  void ask(const Request& request, std::span<const Asked> asked) const {
    if (!job_.candidates.empty()) {
      for (const Asked& one : asked) one.answer->candidates = model_.score(one.image, request, job_.candidates);
      return;
    }
    std::vector<EncodedImage> images;
    for (const Asked& one : asked) images.push_back(one.image);
    std::vector<Result> results = model_.run(images, request);
    for (std::size_t i = 0; i < asked.size(); ++i) asked[i].answer->result = std::move(results[i]);
  }

  /// No future when there is nothing to write.
  std::future<void> write_files(Item& item) {
    if (item.picture.empty() && item.sidecar.empty()) return {};
    return workers_.start([this, &item] {
      if (!item.picture.empty()) attempt(item, [&] { write_picture(item); });
      if (!item.sidecar.empty()) attempt(item, [&] { platform::write_file(item.sidecar, {sidecar_text(item)}); });
    });
  }

  /// Decoding again costs less than holding a batch of full-size images.
  void write_picture(Item& item) const {
    Image image = item.original.empty() ? load_image(item.path, job_.image_options) : item.original;
    if (font_) drawing::draw_answers(image, item.answers, *font_);
    save_picture(item.picture, image, item.picture_mark);
  }

  const Model& model_;
  const Job& job_;
  std::vector<Item> items_;
  std::size_t batch_size_;
  std::optional<drawing::Font> font_;
  std::size_t taken_ = 0;
  std::deque<std::future<void>> loading_;  ///< For the items from `taken_` on.
  Workers workers_;                        // last, so that its tasks end before what they use
};

}  // namespace

void answer_items(const Model& model, const Job& job, std::vector<Item> items,
                  const std::function<void(Item)>& report) {
  Pipeline(model, job, std::move(items)).run(report);
}

}  // namespace pumice::florence2::jobs
