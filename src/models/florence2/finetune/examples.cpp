#include "models/florence2/finetune/examples.h"

#include <algorithm>
#include <map>
#include <set>

#include "core/check.h"
#include "core/hash.h"
#include "core/platform/folder.h"
#include "core/platform/system.h"
#include "models/florence2/finetune/annotations.h"
#include "models/florence2/jobs/workers.h"
#include "models/florence2/tasks.h"
#include "models/florence2/vocabulary.h"

namespace pumice::florence2::finetuning {
namespace {

std::size_t decoding_threads(std::size_t images) {
  return std::clamp<std::size_t>(images, 1, std::min(platform::available_cores(), 16));
}

std::vector<int> checked_tokens(const Vocabulary& vocabulary, const char* name, const std::string& text, int limit,
                                int vocabulary_size) {
  for (std::size_t at = text.find("<loc_"); at != std::string::npos; at = text.find("<loc_", at + 1)) {
    const std::string start = text.substr(at, 16), token = start.substr(0, std::min(start.find('>'), start.size()) + 1);
    PUMICE_CHECK(vocabulary.tokenizer.find(token), "the {} has {}, but locations run from <loc_0> to <loc_999>", name,
                 token);
  }
  std::vector<int> tokens = vocabulary.encode_framed(text);
  PUMICE_CHECK(std::ssize(tokens) <= limit, "the {} has {} tokens, but the model has room for {}", name, tokens.size(),
               limit);
  for (const int token : std::span(tokens).subspan(1, tokens.size() - 2)) {
    PUMICE_CHECK(!vocabulary.is_framing(token), "the {} has {}, which only the trainer may add", name,
                 vocabulary.tokenizer.bytes(token));
    PUMICE_CHECK(token < vocabulary_size, "the {} has {}, for which the checkpoint has no embedding", name,
                 vocabulary.tokenizer.bytes(token));
  }
  return tokens;
}

void check_location_runs(const Vocabulary& vocabulary, const std::string& prompt, const std::vector<int>& answer) {
  const Reading reading = reading_of(task_in_prompt(prompt).value_or(Task::caption));
  const bool has_boxes =
      reading == Reading::boxes || reading == Reading::unlabelled_boxes || reading == Reading::grounded_boxes;
  const int each = has_boxes ? 4 : reading == Reading::quads ? 8 : 1;
  int run = 0;
  for (const int token : answer) {
    const bool is_location = vocabulary.bin_of(token) >= 0;
    PUMICE_CHECK(is_location || run % each == 0, "the answer has {} locations in a row, but each shape takes {}", run,
                 each);
    run = is_location ? run + 1 : 0;
  }
}

bool repeats_run_of(int length, const std::vector<int>& tokens) {
  std::set<std::vector<int>> runs;
  for (auto start = tokens.begin(); length > 0 && tokens.end() - start >= length; ++start) {
    if (!runs.emplace(start, start + length).second) return true;
  }
  return false;
}

class ExampleReader {
 public:
  ExampleReader(const FinetuneOptions& options, const std::string& tokenizer, const TokenLimits& limits)
      : options_(options), vocabulary_(tokenizer), limits_(limits) {}

  Examples read() {
    const std::string& root = options_.data;
    if (!platform::is_folder(root)) fail(ErrorKind::invalid_file, "{}: no such folder", root);
    const std::string prefix = root.ends_with('/') ? root : root + "/";
    examples_.train =
        read_folder(platform::is_folder(prefix + "train") ? prefix + "train" : prefix.substr(0, prefix.size() - 1));
    for (const char* name : {"valid", "val", "validation"}) {
      if (examples_.valid.empty() && platform::is_folder(prefix + name)) examples_.valid = read_folder(prefix + name);
    }
    check_images();
    faults_.throw_if_any(root);
    if (!emptiness_.empty()) fail(ErrorKind::invalid_file, "{}", emptiness_);
    const auto repeating = std::ranges::count_if(
        examples_.train, [&](const Example& example) { return repeats_run_of(limits_.no_repeat, example.answer); });
    if (repeating > 0) {
      notices_.push_back(fmt::format(
          "{} of the answers repeat a run of {} tokens, which the search bans: use the adapter with --no-repeat 0",
          repeating, limits_.no_repeat));
    }
    for (const std::string& notice : notices_) options_.on_notice(notice);
    examples_.fingerprint = fingerprint(contents_);
    return std::move(examples_);
  }

 private:
  std::vector<Example> read_folder(const std::string& folder) {
    const Annotations annotations = read_annotations(folder, options_.prompt, faults_);
    std::vector<Example> examples;
    for (const Annotation& item : annotations.items) {
      const auto [entry, is_new] = image_numbers_.try_emplace(item.image, examples_.images.size());
      if (is_new) examples_.images.push_back(item.image);
      uses_.push_back({item.where, entry->second, item.size});
      faults_.record(item.where, [&] { examples.push_back(tokenised(item, uses_.back().image)); });
    }
    if (examples.empty()) emptiness_ = fmt::format("{}: has no examples in {}", folder, annotations.source);
    notices_.push_back(fmt::format("{}: {} examples from {}", folder, examples.size(), annotations.source));
    contents_ += '|';
    return examples;
  }

  Example tokenised(const Annotation& item, std::size_t image) {
    PUMICE_CHECK(!trimmed(item.prompt).empty(), "the prompt is empty");
    const std::string prompt = prompt_of({.prompt = item.prompt}, {1, 1});
    Example example = {image, checked_tokens(vocabulary_, "prompt", prompt, limits_.prompt, limits_.vocabulary),
                       checked_tokens(vocabulary_, "answer", item.answer, limits_.answer, limits_.vocabulary)};
    check_location_runs(vocabulary_, item.prompt, example.answer);
    contents_ += std::to_string(image) + fingerprint(example.prompt.data(), example.prompt.size() * sizeof(int)) +
                 fingerprint(example.answer.data(), example.answer.size() * sizeof(int));
    return example;
  }

  void check_images() {
    struct Decoded {
      Size size;
      std::string fingerprint, notice;
      std::shared_future<void> outcome;
    };
    std::vector<Decoded> images(examples_.images.size());
    jobs::Workers workers(decoding_threads(images.size()));
    for (std::size_t i = 0; i < images.size(); ++i) {
      images[i].outcome = workers.start([&, i] {
        ImageOptions options = options_.image_options;
        options.notice = &images[i].notice;
        const Image image = load_image(examples_.images[i], options);
        images[i].size = {image.width(), image.height()};
        images[i].fingerprint = fingerprint(image.pixels().data(), image.pixels().size());
      });
    }
    for (const ImageUse& use : uses_) {
      faults_.record(use.where, [&] {
        const Decoded& image = images[use.image];
        image.outcome.get();
        const Size stated = use.size.value_or(image.size);
        PUMICE_CHECK(stated == image.size, "says {}x{}, but {} is {}x{}, turned upright as its EXIF says", stated.width,
                     stated.height, examples_.images[use.image], image.size.width, image.size.height);
      });
    }
    for (std::size_t i = 0; i < images.size(); ++i) {
      contents_ += images[i].fingerprint;
      if (!images[i].notice.empty()) notices_.push_back(examples_.images[i] + ": " + images[i].notice);
    }
  }

  struct ImageUse {
    std::string where;
    std::size_t image;
    std::optional<Size> size;
  };

  const FinetuneOptions& options_;
  Vocabulary vocabulary_;
  TokenLimits limits_;
  Faults faults_;
  Examples examples_;
  std::map<std::string, std::size_t> image_numbers_;
  std::vector<ImageUse> uses_;
  std::vector<std::string> notices_;
  std::string contents_, emptiness_;
};

}  // namespace

Examples read_examples(const FinetuneOptions& options, const std::string& tokenizer, const TokenLimits& limits) {
  return ExampleReader(options, tokenizer, limits).read();
}

std::vector<Tensor> load_pixels(const std::vector<std::string>& paths, Size size, const ImageOptions& options) {
  ImageOptions quiet = options;
  quiet.notice = nullptr;
  std::vector<Tensor> pixels(paths.size());
  std::vector<std::future<void>> outcomes;
  jobs::Workers workers(decoding_threads(paths.size()));
  for (std::size_t i = 0; i < paths.size(); ++i) {
    outcomes.push_back(workers.start([&, i] {
      const auto image = std::make_shared<Image>(resize(load_image(paths[i], quiet), size.width, size.height));
      pixels[i] = Tensor::wrap({DType::u8, {size.height, size.width, 3}}, image->pixels().data(), image);
    }));
  }
  for (std::future<void>& outcome : outcomes) outcome.get();
  return pixels;
}

}  // namespace pumice::florence2::finetuning
