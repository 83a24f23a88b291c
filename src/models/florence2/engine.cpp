#include "models/florence2/engine.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>
#include <numeric>

#include "core/check.h"
#include "generate/policy.h"
#include "models/florence2/weight_names.h"

namespace pumice::florence2 {
namespace {

constexpr int max_spare_blocks = 16;

DType activation_dtype(Precision precision, const Device& device) {
  const bool is_explicit = precision == Precision::f32 || precision == Precision::f16;
  return (is_explicit ? precision : device.info().precision) == Precision::f16 ? DType::f16 : DType::f32;
}

void write_integers(const DeviceTensor& tensor, const std::vector<std::int32_t>& values) {
  tensor.write_bytes(0, values.data(), values.size() * sizeof(std::int32_t));
}

std::uint64_t next_engine_id() {
  static std::atomic<std::uint64_t> count = 0;
  return ++count;
}

/// Neighbours in one block move with one copy.
void copy_images(std::span<const Prompt> prompts, const DeviceTensor& destination) {
  const std::size_t bytes = destination.type().bytes() / destination.type().shape[0];
  for (std::size_t first = 0, count = 1; first < prompts.size(); first += count) {
    const detail::ImageFeatures& image = *prompts[first].image;
    for (count = 1; first + count < prompts.size(); ++count) {
      const detail::ImageFeatures& next = *prompts[first + count].image;
      if (next.block != image.block || next.index != image.index + static_cast<int>(count)) break;
    }
    destination.copy_bytes(first * bytes, *image.block, image.index * bytes, count * bytes);
  }
}

}  // namespace

Engine::Engine(Config config, std::shared_ptr<const WeightSource> weights, const Device& device,
               const ModelOptions& options)
    : id_(next_engine_id()),
      config_(std::move(config)),
      weights_(std::move(weights)),
      dtype_(activation_dtype(options.precision, device)),
      // The graphs declare their own dtype, which leaves the compiler only quantisation to apply.
      compile_options_{.precision = options.precision == Precision::int8 ? Precision::int8 : Precision::f32},
      sizing_(config_, *weights_, dtype_, device.info(), options),
      parameters_(device, weights_),
      vision_([this](const VisionShape& shape) { return compiled(pixel_graph(config_, *weights_, dtype_, shape)); }),
      encoders_(
          [this](const EncoderShape& shape) { return compiled(cross_cache_graph(config_, *weights_, dtype_, shape)); }),
      generators_([this](const StepShape& shape) { return compiled(step_graph(config_, *weights_, dtype_, shape)); }),
      scorers_([this](const ScoreShape& shape) { return compiled(score_graph(config_, *weights_, dtype_, shape)); }) {
  // Building the graphs checks every tensor, and reads none.
  const StepShape smallest = sizing_.step(1, 2, 1, 1);
  if (!config_.stages.empty()) pixel_graph(config_, *weights_, dtype_, sizing_.vision(1));
  cross_cache_graph(config_, *weights_, dtype_, smallest.encoder);
  step_graph(config_, *weights_, dtype_, smallest);
  const WeightNames names(*weights_);
  vocabulary_size_ = std::min({names.rows(names.token_table()), names.rows(names.own_or_token_table(head_name)),
                               names.rows(names.own_or_token_table(decoder_table_name))});
}

void Engine::check_prompt(const Prompt& prompt) const {
  PUMICE_CHECK(!prompt.tokens.empty() && std::ssize(prompt.tokens) <= sizing_.max_prompt_tokens(),
               "the prompt has {} tokens, but the limit at this image size is {} tokens, <s> and </s> included",
               prompt.tokens.size(), sizing_.max_prompt_tokens());
  generate::check_tokens("the prompt", prompt.tokens, vocabulary_size_);
  PUMICE_CHECK(!prompt.image || prompt.image->engine == id_, "the image was encoded by another model");
}

void Engine::preload_text(int prompts, const StepShape& step) {
  const EncoderShape encoder = sizing_.encoder_for(prompts, step);
  const bool compiles_both = !encoders_.is_compiled(encoder) && !generators_.is_compiled(step);
  std::future<void> other =
      std::async(compiles_both ? std::launch::async : std::launch::deferred, [&] { encoders_.get(encoder); });
  generators_.get(step);
  other.get();
}

std::shared_ptr<const DeviceTensor> Engine::free_block(const TensorType& type) {
  for (const std::shared_ptr<const DeviceTensor>& block : blocks_) {
    if (block.use_count() == 1 && block->type() == type) return block;
  }
  return blocks_.emplace_back(std::make_shared<DeviceTensor>(parameters_.device(), type));
}

void Engine::drop_spare_blocks() {
  int spare = 0;
  std::erase_if(blocks_, [&](const auto& block) { return block.use_count() == 1 && ++spare > max_spare_blocks; });
}

ImagePtr Engine::defer_image(const Tensor& pixels, PixelForm form) const {
  const TensorType expected = pixel_type(sizing_.image_size(), form);
  PUMICE_CHECK(pixels.type() == expected, "a prepared image is {}, but this model takes {}", to_string(pixels.type()),
               to_string(expected));
  return std::make_shared<detail::ImageFeatures>(detail::ImageFeatures{id_, pixels});
}

void Engine::run_vision(std::vector<ImagePtr> images) {
  std::erase_if(images, [](const ImagePtr& image) { return image->block != nullptr; });
  for (std::span<const ImagePtr> rest = images; !rest.empty();) {
    VisionShape shape = sizing_.vision(static_cast<int>(rest.size()));
    shape.form = rest[0]->pixels.dtype() == DType::u8 ? PixelForm::bytes : PixelForm::normalised;
    const int count = std::min(shape.batch, static_cast<int>(rest.size()));
    Session& session = vision_.get(shape);
    for (int i = 0; i < count; ++i) {
      const Tensor& pixels = rest[i]->pixels;
      session.tensor("pixels").write_bytes(i * pixels.bytes(), pixels.data(), pixels.bytes());
    }
    session.submit();
    const DeviceTensor& output = session.tensor("image_features");
    const std::shared_ptr<const DeviceTensor> block = free_block(output.type());
    block->copy_bytes(0, output, 0, output.type().bytes() / shape.batch * count);
    for (int i = 0; i < count; ++i) *rest[i] = {id_, Tensor(), block, i};
    rest = rest.subspan(count);
  }
  drop_spare_blocks();
}

std::vector<ImagePtr> Engine::encode_images(std::span<const Tensor> pixels, PixelForm form) {
  std::vector<ImagePtr> images;
  for (const Tensor& image : pixels) images.push_back(defer_image(image, form));
  run_vision(images);
  return images;
}

std::shared_ptr<Session> Engine::encode_prompts(std::span<const Prompt> prompts, const EncoderShape& shape) {
  const std::size_t width = shape.length - shape.image_tokens;
  std::vector<std::int32_t> tokens(shape.batch * width), lengths(shape.batch, 1);
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    std::copy(prompts[i].tokens.begin(), prompts[i].tokens.end(), &tokens[i * width]);
    lengths[i] = shape.image_tokens + static_cast<int>(prompts[i].tokens.size());
  }
  std::shared_ptr<Session> session = encoders_.get(shape).lend();
  write_integers(session->tensor("prompt"), tokens);
  write_integers(session->tensor("lengths"), lengths);
  if (shape.image_tokens > 0) copy_images(prompts, session->tensor("image_features"));
  session->submit();
  return session;
}

std::shared_ptr<Session> Engine::encode_alone(const Prompt& prompt) {
  if (prompt.awaits_vision()) run_vision({prompt.image});
  return encode_prompts({&prompt, 1}, sizing_.encoder(1, static_cast<int>(prompt.tokens.size())));
}

std::shared_ptr<generate::Generator> Engine::generator(const StepShape& shape) {
  std::shared_ptr<generate::Generator> generator = generators_.get(shape).lend();
  generator->clear();
  return generator;
}

generate::Request Engine::with_keys(generate::Request request, const Prompt& prompt, Session& encoder,
                                    int index) const {
  request.inputs = {{"cross_cache", encoder.tensor("cross_cache"), index}};
  request.key_length = sizing_.image_tokens() + static_cast<int>(prompt.tokens.size());
  return request;
}

std::vector<double> Engine::score(const Prompt& prompt, const std::vector<std::vector<int>>& answers,
                                  const std::function<void()>& between_parts) {
  check_prompt(prompt);
  const EncoderShape encoder_shape = sizing_.encoder(1, static_cast<int>(prompt.tokens.size()));
  generate::check_tokens("start_token", {config_.search.start_token}, vocabulary_size_);
  for (const std::vector<int>& answer : answers) {
    PUMICE_CHECK(!answer.empty() && std::ssize(answer) <= sizing_.max_answer_tokens(),
                 "a text to score has {} tokens, but the limit is {} tokens, <s> and </s> included", answer.size(),
                 sizing_.max_answer_tokens());
    generate::check_tokens("a text to score", answer, vocabulary_size_);
  }
  if (answers.empty()) return {};
  // Longest first, so that one long text does not pad all the others.
  std::vector<std::size_t> order(answers.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return answers[a].size() > answers[b].size(); });

  const std::shared_ptr<Session> encoder = encode_alone(prompt);
  std::vector<double> totals(answers.size());
  for (std::span<const std::size_t> rest = order; !rest.empty();) {
    if (between_parts) between_parts();
    const ScoreShape shape =
        sizing_.score(encoder_shape, static_cast<int>(rest.size()), static_cast<int>(answers[rest[0]].size()));
    const std::size_t count = std::min<std::size_t>(rest.size(), shape.rows), length = shape.length;
    std::vector<std::int32_t> tokens(shape.rows * length, config_.search.start_token);
    std::vector<std::int32_t> targets(tokens.size(), ignored_target);
    for (std::size_t row = 0; row < count; ++row) {
      const std::vector<int>& answer = answers[rest[row]];
      std::copy(answer.begin(), answer.end() - 1, tokens.data() + row * length + 1);
      std::copy(answer.begin(), answer.end(), targets.data() + row * length);
    }
    Session& scorer = scorers_.get(shape);
    for (const char* name : {"cross_cache", "lengths"}) scorer.bind(name, encoder->tensor(name));
    write_integers(scorer.tensor("tokens"), tokens);
    write_integers(scorer.tensor("targets"), targets);
    const Tensor losses = scorer.run().at("losses");
    for (std::size_t i = 0; i < count * length; ++i) totals[rest[i / length]] -= losses.values<float>()[i];
    rest = rest.subspan(count);
  }
  if (std::ranges::all_of(totals, [](double total) { return std::isfinite(total); })) return totals;
  if (dtype_ == DType::f16) {
    throw OverflowError(
        "a text's score is not finite in f16: a value passed 65,504. Use Precision::f32 (--precision f32)");
  }
  // A checkpoint may rule a token out with a bias of -inf.
  if (std::ranges::any_of(totals, [](double total) { return std::isnan(total); })) {
    fail(ErrorKind::unsupported, "a text's score is not a number: a weight holds NaN or infinity");
  }
  return totals;
}

Tensor Engine::forced_logits(const Prompt& prompt, const std::vector<int>& tokens) {
  const int steps = static_cast<int>(tokens.size());
  PUMICE_CHECK(steps >= 1 && steps <= sizing_.max_answer_tokens(), "cannot force {} tokens", steps);
  check_prompt(prompt);
  StepShape shape = sizing_.step(1, static_cast<int>(prompt.tokens.size()), 1, steps);
  shape.keep_logits = true;
  const generate::Request request = {
      .search = {.start_token = tokens[0]}, .prefix = {tokens.begin() + 1, tokens.end()}, .max_new_tokens = 1};
  const std::shared_ptr<generate::Generator> search = generator(shape);
  search->run(with_keys(request, prompt, *encode_alone(prompt), 0));
  const DeviceTensor& logits = search->session().tensor("logits");
  return logits.as({DType::f32, {steps, logits.type().shape[1]}}).read();
}

}  // namespace pumice::florence2
