#include <pumice/florence2.h>

#include "core/check.h"
#include "core/platform/file.h"
#include "models/florence2/answers.h"
#include "models/florence2/checkpoint.h"
#include "models/florence2/model_data.h"
#include "models/florence2/search_settings.h"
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

void stop_if_cancelled(const Request& request) {
  if (request.cancelled && request.cancelled()) fail(ErrorKind::cancelled, "the request was cancelled");
}

}  // namespace

// Parsing the tokenizer takes as long as compiling a graph, so the two overlap.
detail::ModelData::ModelData(Config config, const std::string& folder, const Device& device,
                             const ModelOptions& options)
    : vocabulary(std::async(std::launch::async, [from = tokenizer_path(folder, options)] { return Vocabulary(from); })),
      engine(std::move(config), open_weights(folder, options.lora), device, options) {
  require_tokenizer(tokenizer_path(folder, options));  // Now, not at the first request.
}

Query detail::ModelData::query_for(const ImagePtr& image, Size size, const Request& request) const {
  const std::string prompt = prompt_of(request, size);
  const Vocabulary& words = vocabulary.get();
  Query query = {
      {image, words.encode_framed(prompt)},
      {.search = search_for(engine.config().search, request, engine.vocabulary_size()), .seed = request.seed},
      request.cancelled};
  std::vector<int>& prefix = query.request.prefix;
  if (const std::string start = trimmed(request.starts_with); !start.empty()) {
    prefix = words.encode_framed(start);
    prefix.pop_back();
  }
  PUMICE_CHECK(request.max_tokens > std::ssize(prefix), "max_tokens must be at least {}{}, not {}", prefix.size() + 1,
               prefix.empty() ? "" : " for this forced start", request.max_tokens);
  query.request.max_new_tokens = request.max_tokens - static_cast<int>(prefix.size());
  if (request.on_token) {
    query.request.on_token = [&words, on_token = request.on_token, text = TextStream()](int token,
                                                                                        bool is_last) mutable {
      on_token(token, text.next(words, token, is_last));
    };
  }
  return query;
}

Result detail::ModelData::result_of(const generate::Sequence& answer, Task task, Size size) const {
  return read_answer(answer, task, size, vocabulary.get(), engine.config().banned_phrases);
}

EngineTurn::EngineTurn(detail::ModelData& data) : data_(data) {
  PUMICE_CHECK(data.holder != std::this_thread::get_id(), "a request's callback must not use the model");
  data.mutex.lock();
  data.holder = std::this_thread::get_id();
}

EngineTurn::~EngineTurn() {
  data_.holder = std::thread::id();
  data_.mutex.unlock();
}

EncodedImage::EncodedImage(const detail::ModelData& model, const PreparedImage& image) : size_(image.original) {
  PUMICE_CHECK(size_.width > 0 && size_.height > 0, "a prepared image's original size is {}x{}", size_.width,
               size_.height);
  features_ = model.engine.defer_image(image.pixels);
}

const ImagePtr& EncodedImage::features() const {
  PUMICE_CHECK(features_, "an encoded image has been moved from");
  return features_;
}

Model::Model(const std::string& folder, const Device& device, const ModelOptions& options)
    : data_(std::make_shared<detail::ModelData>(config_with_adapter(folder, options.lora), folder, device, options)) {}

Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

const Config& Model::config() const { return data_->engine.config(); }
Size Model::image_size() const { return data_->engine.sizing().image_size(); }
int Model::default_batch() const { return data_->engine.sizing().default_batch(); }

void Model::preload(const Request& request, int batch) const {
  PUMICE_CHECK(batch >= 1 && batch <= 1 << 24, "preload: the batch is {}", batch);
  const EngineTurn turn(*data_);
  Engine& engine = data_->engine;
  // The vision graph does not depend on the prompt, so it need not wait for the tokenizer.
  std::future<void> vision = std::async(std::launch::async, [&] { engine.preload_vision(batch); });
  const Query query = checked(engine, data_->query_for(nullptr, image_size(), request));
  engine.preload_text(std::min(batch, engine.sizing().micro_batch(batch)), step_for(engine, query, batch));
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
  std::vector<EncodedImage> encoded;
  std::vector<ImagePtr> features;
  for (const PreparedImage& image : images) {
    encoded.push_back({*data_, image});
    features.push_back(encoded.back().features());
  }
  const EngineTurn turn(*data_);
  data_->engine.run_vision(std::move(features));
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
  std::vector<Query> queries;
  for (std::size_t i = 0; i < images.size(); ++i) {
    queries.push_back(data_->query_for(images[i].features(), images[i].size(), requests[i]));
  }
  const std::vector<generate::Sequence> answers = answer_all(data_->engine, std::move(queries));
  std::vector<Result> results;
  for (std::size_t i = 0; i < images.size(); ++i) {
    results.push_back(data_->result_of(answers[i], requests[i].task, images[i].size()));
  }
  return results;
}

std::vector<Candidate> Model::score(const EncodedImage& image, const Request& request,
                                    const std::vector<std::string>& texts) const {
  const EngineTurn turn(*data_);
  const Vocabulary& vocabulary = data_->vocabulary.get();
  const Prompt prompt = {image.features(), vocabulary.encode_framed(prompt_of(request, image.size_))};
  std::vector<std::vector<int>> answers(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) answers[i] = vocabulary.encode_framed(texts[i]);
  const std::vector<double> totals = data_->engine.score(prompt, answers, [&] { stop_if_cancelled(request); });

  std::vector<Candidate> candidates(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) candidates[i] = {texts[i], std::move(answers[i]), totals[i]};
  return candidates;
}

}  // namespace pumice::florence2
