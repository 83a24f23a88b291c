#include <pumice/florence2.h>

#include <atomic>
#include <future>
#include <mutex>
#include <thread>

#include "core/check.h"
#include "core/platform/file.h"
#include "models/florence2/answers.h"
#include "models/florence2/checkpoint.h"
#include "models/florence2/engine.h"
#include "models/florence2/tasks.h"
#include "nn/lora_config.h"

namespace pumice::florence2 {

namespace {

/// An adapter that adds tokens is saved with its tokenizer.
std::string tokenizer_path(const std::string& folder, const ModelOptions& options) {
  if (!options.tokenizer.empty()) return options.tokenizer;
  return !options.lora.empty() && has_tokenizer(options.lora) ? options.lora : folder;
}

void require_tokenizer(const std::string& path) {
  if (platform::is_file(path) || has_tokenizer(path)) return;
  fail(ErrorKind::invalid_file,
       "{}: has no tokenizer.json, nor vocab.json and merges.txt. Name a checkpoint that has them, such as {}, with "
       "--tokenizer (ModelOptions::tokenizer)",
       path, default_model);
}

Config config_with_adapter(const std::string& folder, const std::string& lora) {
  Config config = load_config(folder);
  if (lora.empty()) return config;
  for (std::string& notice : nn::LoraConfig(lora).notices()) config.notices.push_back(std::move(notice));
  return config;
}

}  // namespace

struct detail::ModelData {
  // Parsing the tokenizer takes as long as compiling a graph, so the two overlap.
  ModelData(Config config, const std::string& folder, const Device& device, const ModelOptions& options)
      : vocabulary(
            std::async(std::launch::async, [from = tokenizer_path(folder, options)] { return Vocabulary(from); })),
        engine(std::move(config), open_weights(folder, options.lora), device, options) {
    require_tokenizer(tokenizer_path(folder, options));  // Now, not at the first request.
  }

  std::shared_future<Vocabulary> vocabulary;
  Engine engine;
  std::mutex mutex;
  std::atomic<std::thread::id> holder;
};

namespace {

/// One thread's use of the engine. A callback that came back for another would otherwise hang.
class EngineTurn {
 public:
  explicit EngineTurn(detail::ModelData& data) : data_(data) {
    PUMICE_CHECK(data.holder != std::this_thread::get_id(), "a request's callback must not use the model");
    data.mutex.lock();
    data.holder = std::this_thread::get_id();
  }
  ~EngineTurn() {
    data_.holder = std::thread::id();
    data_.mutex.unlock();
  }
  EngineTurn(const EngineTurn&) = delete;
  EngineTurn& operator=(const EngineTurn&) = delete;

 private:
  detail::ModelData& data_;
};

text::SearchSettings settings_for(const Engine& engine, const Request& request) {
  SearchConfig search = engine.config().search;
  search.beams = request.beams.value_or(search.beams);
  search.no_repeat = request.no_repeat.value_or(search.no_repeat);
  return engine.checked({search, request.max_tokens});
}

void stop_if_cancelled(const Request& request) {
  if (request.cancelled && request.cancelled()) fail(ErrorKind::cancelled, "the request was cancelled");
}

/// The requests that can share a search.
struct RequestGroup {
  text::SearchSettings settings;
  std::vector<std::size_t> members = {};
  std::vector<Prompt> prompts = {};
};

RequestGroup& group_with(std::vector<RequestGroup>& groups, const text::SearchSettings& settings) {
  for (RequestGroup& group : groups) {
    if (group.settings == settings) return group;
  }
  return groups.emplace_back(RequestGroup{settings});
}

std::vector<text::Sequence> search_group(Engine& engine, const Vocabulary& vocabulary, const RequestGroup& group,
                                         const std::vector<Request>& requests) {
  text::SearchHooks hooks;
  hooks.checkpoint = [&] { std::for_each(requests.begin(), requests.end(), stop_if_cancelled); };
  std::vector<TextStream> streams(group.members.size());
  if (std::any_of(group.members.begin(), group.members.end(), [&](auto i) { return bool(requests[i].on_token); })) {
    hooks.on_token = [&](int search, int token, bool is_last) {
      const Request& request = requests[group.members[search]];
      if (request.on_token) request.on_token(token, streams[search].next(vocabulary, token, is_last));
    };
  }
  return engine.generate(group.prompts, group.settings, hooks);
}

}  // namespace

Model::Model(const std::string& folder, const Device& device, const ModelOptions& options)
    : data_(std::make_unique<detail::ModelData>(config_with_adapter(folder, options.lora), folder, device, options)) {}

Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

const Config& Model::config() const { return data_->engine.config(); }
Size Model::image_size() const { return data_->engine.sizing().image_size(); }
int Model::default_batch() const { return data_->engine.sizing().default_batch(); }

void Model::preload(const Request& request, int batch) const {
  PUMICE_CHECK(batch >= 1 && batch <= 1 << 24, "preload: the batch is {}", batch);
  const std::string prompt = prompt_of(request, image_size());
  const EngineTurn turn(*data_);
  Engine& engine = data_->engine;
  const text::SearchSettings settings = settings_for(engine, request);
  // The vision graph does not depend on the prompt, so it need not wait for the tokenizer.
  std::future<void> vision = std::async(std::launch::async, [&] { engine.preload_vision(batch); });
  const std::vector<int> tokens = data_->vocabulary.get().encode_framed(prompt);
  engine.preload_text(batch, tokens, settings);
  vision.get();
}

PreparedImage Model::prepare(const Image& image) const {
  PUMICE_CHECK(!image.empty(), "the image has no pixels");
  const Size size = image_size();
  const auto resized = std::make_shared<Image>(resize(image, size.width, size.height));
  // An image of the right size comes back as itself, and its owner may go on to draw the next frame in it.
  if (resized->pixels().data() == image.pixels().data()) {
    *resized = Image::from_pixels(image.pixels().data(), size.width, size.height);
  }
  return {Tensor::wrap({DType::u8, {size.height, size.width, 3}}, resized->pixels().data(), resized),
          {image.width(), image.height()}};
}

EncodedImage Model::encode(const Image& image) const { return encode(prepare(image)); }

EncodedImage Model::encode(const PreparedImage& image) const { return encode(std::vector{image})[0]; }

std::vector<EncodedImage> Model::encode(const std::vector<PreparedImage>& images) const {
  std::vector<Tensor> pixels;
  for (const PreparedImage& image : images) {
    PUMICE_CHECK(image.original.width > 0 && image.original.height > 0, "a prepared image's original size is {}x{}",
                 image.original.width, image.original.height);
    pixels.push_back(image.pixels);
  }
  const EngineTurn turn(*data_);
  std::vector<detail::ImageFeatures> features = data_->engine.encode_images(pixels);
  std::vector<EncodedImage> encoded(images.size(), EncodedImage());
  for (std::size_t i = 0; i < images.size(); ++i) {
    encoded[i].features_ = std::make_shared<detail::ImageFeatures>(std::move(features[i]));
    encoded[i].size_ = images[i].original;
  }
  return encoded;
}

Result Model::run(const EncodedImage& image, const Request& request) const { return run_each({image}, {request})[0]; }

std::vector<Result> Model::run(const std::vector<EncodedImage>& images, const Request& request) const {
  return run_each(images, std::vector<Request>(images.size(), request));
}

std::vector<Result> Model::run_each(const std::vector<EncodedImage>& images,
                                    const std::vector<Request>& requests) const {
  PUMICE_CHECK(images.size() == requests.size(), "run_each: {} images but {} requests", images.size(), requests.size());
  const EngineTurn turn(*data_);
  Engine& engine = data_->engine;
  const Vocabulary& vocabulary = data_->vocabulary.get();
  std::vector<RequestGroup> groups;
  for (std::size_t i = 0; i < images.size(); ++i) {
    PUMICE_CHECK(images[i].features_, "an encoded image has been moved from");
    RequestGroup& group = group_with(groups, settings_for(engine, requests[i]));
    group.members.push_back(i);
    group.prompts.push_back({*images[i].features_, vocabulary.encode_framed(prompt_of(requests[i], images[i].size_))});
    engine.check_prompt(group.prompts.back().tokens);
  }

  std::vector<Result> results(images.size());
  for (const RequestGroup& group : groups) {
    const std::vector<text::Sequence> answers = search_group(engine, vocabulary, group, requests);
    for (std::size_t member = 0; member < answers.size(); ++member) {
      const std::size_t i = group.members[member];
      results[i] = read_answer(answers[member], requests[i].task, images[i].size_, vocabulary, config().banned_phrases);
    }
  }
  return results;
}

std::vector<Candidate> Model::score(const EncodedImage& image, const Request& request,
                                    const std::vector<std::string>& texts) const {
  PUMICE_CHECK(image.features_, "an encoded image has been moved from");
  const EngineTurn turn(*data_);
  const Vocabulary& vocabulary = data_->vocabulary.get();
  const Prompt prompt = {*image.features_, vocabulary.encode_framed(prompt_of(request, image.size_))};
  std::vector<std::vector<int>> answers(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) answers[i] = vocabulary.encode_framed(texts[i]);
  const std::vector<double> totals = data_->engine.score(prompt, answers, [&] { stop_if_cancelled(request); });

  std::vector<Candidate> candidates(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) candidates[i] = {texts[i], std::move(answers[i]), totals[i]};
  return candidates;
}

}  // namespace pumice::florence2
