#include "models/florence2/engine.h"

#include <cmath>
#include <future>
#include <numeric>

#include "core/check.h"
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

void share_cross_cache(Session& encoder, Session& decoder) {
  for (const char* name : {"cross_cache", "lengths"}) decoder.bind(name, encoder.tensor(name));
}

}  // namespace

Engine::Engine(Config config, std::shared_ptr<const WeightSource> weights, const Device& device,
               const ModelOptions& options)
    : config_(std::move(config)),
      weights_(std::move(weights)),
      dtype_(activation_dtype(options.precision, device)),
      // The graphs declare their own dtype, which leaves the compiler only quantisation to apply.
      compile_options_{.precision = options.precision == Precision::int8 ? Precision::int8 : Precision::f32},
      sizing_(config_, *weights_, dtype_, device.info(), options),
      parameters_(device, weights_),
      vision_([this](const VisionShape& shape) { return compiled(pixel_graph(config_, *weights_, dtype_, shape)); }),
      encoders_(
          [this](const EncoderShape& shape) { return compiled(cross_cache_graph(config_, *weights_, dtype_, shape)); }),
      steppers_([this](const StepShape& shape) { return compiled(step_graph(config_, *weights_, dtype_, shape)); }),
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

void Engine::check_tokens(std::span<const int> tokens) const {
  for (const int token : tokens) {
    PUMICE_CHECK(token >= 0 && token < vocabulary_size_, "token {} is not among this model's {}", token,
                 vocabulary_size_);
  }
}

void Engine::check_prompt(const std::vector<int>& tokens) const {
  PUMICE_CHECK(!tokens.empty() && std::ssize(tokens) <= sizing_.max_prompt_tokens(),
               "the prompt has {} tokens, but the limit at this image size is {} tokens, <s> and </s> included",
               tokens.size(), sizing_.max_prompt_tokens());
  check_tokens(tokens);
}

text::SearchSettings Engine::checked(text::SearchSettings settings) const {
  const SearchConfig& search = settings.config;
  const int most_beams = std::min(text::max_beams, vocabulary_size_ / 2);
  PUMICE_CHECK(search.beams >= 1 && search.beams <= most_beams, "beams must be from 1 to {}, not {}", most_beams,
               search.beams);
  PUMICE_CHECK(settings.max_tokens >= 1, "max_tokens must be at least 1, not {}", settings.max_tokens);
  PUMICE_CHECK(search.no_repeat >= 0, "no_repeat must be 0 or more, not {}", search.no_repeat);
  check_tokens(std::array{search.start_token, search.end_token, std::max(search.forced_first_token, 0),
                          std::max(search.forced_last_token, 0)});
  settings.max_tokens = std::min(settings.max_tokens, sizing_.max_answer_tokens());
  // No answer holds a longer n-gram, and the kernels' sums stay small.
  settings.config.no_repeat = std::min(search.no_repeat, sizing_.max_answer_tokens() + 2);
  return settings;
}

int Engine::longest_prompt(std::span<const Prompt> prompts) const {
  std::size_t longest = 0;
  for (const Prompt& prompt : prompts) {
    check_prompt(prompt.tokens);
    const bool is_ours = std::find(blocks_.begin(), blocks_.end(), prompt.image.block) != blocks_.end();
    PUMICE_CHECK(is_ours || config_.stages.empty(), "the image was encoded by another model");
    longest = std::max(longest, prompt.tokens.size());
  }
  return static_cast<int>(longest);
}

void Engine::compile_text_graphs(const StepShape& shape) {
  if (encoders_.is_compiled(shape.encoder) || steppers_.is_compiled(shape)) {
    encoders_.get(shape.encoder);
    steppers_.get(shape);
    return;
  }
  std::future<void> encoder = std::async(std::launch::async, [&] { encoders_.get(shape.encoder); });
  steppers_.get(shape);
  encoder.get();
}

void Engine::preload_text(int batch, const std::vector<int>& prompt, const text::SearchSettings& settings) {
  check_prompt(prompt);
  const text::SearchSettings search = checked(settings);
  compile_text_graphs(sizing_.step(batch, static_cast<int>(prompt.size()), search.config.beams, search.max_tokens));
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

std::vector<detail::ImageFeatures> Engine::encode_images(std::span<const Tensor> pixels, PixelForm form) {
  const TensorType expected = pixel_type(sizing_.image_size(), form);
  for (const Tensor& image : pixels) {
    PUMICE_CHECK(image.type() == expected, "a prepared image is {}, but this model takes {}", to_string(image.type()),
                 to_string(expected));
  }
  std::vector<detail::ImageFeatures> features;
  while (!pixels.empty()) {
    VisionShape shape = sizing_.vision(static_cast<int>(pixels.size()));
    shape.form = form;
    const int count = std::min(shape.batch, static_cast<int>(pixels.size()));
    Session& session = vision_.get(shape);
    for (int i = 0; i < count; ++i) {
      session.tensor("pixels").write_bytes(i * expected.bytes(), pixels[i].data(), expected.bytes());
    }
    session.submit();
    const DeviceTensor& output = session.tensor("image_features");
    const std::shared_ptr<const DeviceTensor> block = free_block(output.type());
    block->copy_bytes(0, output, 0, output.type().bytes() / shape.batch * count);
    for (int i = 0; i < count; ++i) features.push_back({block, i});
    pixels = pixels.subspan(count);
  }
  drop_spare_blocks();
  return features;
}

/// Neighbours in one block move with one copy.
void Engine::copy_images(std::span<const Prompt> prompts, const DeviceTensor& destination) const {
  const std::size_t bytes = destination.type().bytes() / destination.type().shape[0];
  for (std::size_t first = 0, count = 1; first < prompts.size(); first += count) {
    const detail::ImageFeatures& image = prompts[first].image;
    for (count = 1; first + count < prompts.size(); ++count) {
      const detail::ImageFeatures& next = prompts[first + count].image;
      if (next.block != image.block || next.index != image.index + static_cast<int>(count)) break;
    }
    destination.copy_bytes(first * bytes, *image.block, image.index * bytes, count * bytes);
  }
}

Session& Engine::start_encoder(std::span<const Prompt> prompts, const EncoderShape& shape) {
  const std::size_t width = shape.length - shape.image_tokens;
  std::vector<std::int32_t> tokens(shape.batch * width), lengths(shape.batch, 1);
  for (std::size_t i = 0; i < prompts.size(); ++i) {
    std::copy(prompts[i].tokens.begin(), prompts[i].tokens.end(), &tokens[i * width]);
    lengths[i] = shape.image_tokens + static_cast<int>(prompts[i].tokens.size());
  }
  Session& session = encoders_.get(shape);
  write_integers(session.tensor("prompt"), tokens);
  write_integers(session.tensor("lengths"), lengths);
  if (shape.image_tokens > 0) copy_images(prompts, session.tensor("image_features"));
  session.submit();
  return session;
}

void Engine::encode_prompts(std::span<const Prompt> prompts) {
  start_encoder(prompts, sizing_.encoder(static_cast<int>(prompts.size()), longest_prompt(prompts))).wait();
}

text::Searcher& Engine::start_steps(std::span<const Prompt> prompts, const StepShape& shape) {
  compile_text_graphs(shape);
  text::Searcher& searcher = steppers_.get(shape);
  share_cross_cache(start_encoder(prompts, shape.encoder), searcher.session());
  return searcher;
}

text::Searcher& Engine::start_search(std::span<const Prompt> prompts, const text::SearchSettings& settings) {
  const int count = static_cast<int>(prompts.size());
  const StepShape shape = sizing_.step(count, longest_prompt(prompts), settings.config.beams, settings.max_tokens);
  return start_steps(prompts.first(std::min(count, shape.encoder.batch)), shape);
}

std::vector<text::Sequence> Engine::generate(std::span<const Prompt> prompts, const text::SearchSettings& settings,
                                             const text::SearchHooks& hooks) {
  const text::SearchSettings search = checked(settings);
  std::vector<text::Sequence> answers;
  text::SearchHooks part_hooks = hooks;
  if (hooks.on_token) {
    part_hooks.on_token = [&](int index, int token, bool is_last) {
      hooks.on_token(static_cast<int>(answers.size()) + index, token, is_last);
    };
  }
  while (!prompts.empty()) {
    if (hooks.checkpoint) hooks.checkpoint();
    text::Searcher& searcher = start_search(prompts, search);
    const int count = std::min(static_cast<int>(prompts.size()), searcher.width());
    for (text::Sequence& answer : searcher.run(search, count, part_hooks)) answers.push_back(std::move(answer));
    prompts = prompts.subspan(count);
  }
  return answers;
}

std::vector<double> Engine::score(const Prompt& prompt, const std::vector<std::vector<int>>& answers,
                                  const std::function<void()>& checkpoint) {
  const EncoderShape encoder_shape = sizing_.encoder(1, longest_prompt({&prompt, 1}));
  check_tokens({&config_.search.start_token, 1});
  for (const std::vector<int>& answer : answers) {
    PUMICE_CHECK(!answer.empty() && std::ssize(answer) <= sizing_.max_answer_tokens(),
                 "a text to score has {} tokens, but the limit is {} tokens, <s> and </s> included", answer.size(),
                 sizing_.max_answer_tokens());
    check_tokens(answer);
  }
  if (answers.empty()) return {};
  // Longest first, so that one long text does not pad all the others.
  std::vector<std::size_t> order(answers.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return answers[a].size() > answers[b].size(); });

  Session& encoder = start_encoder({&prompt, 1}, encoder_shape);
  std::vector<double> totals(answers.size());
  for (std::span<const std::size_t> rest = order; !rest.empty();) {
    if (checkpoint) checkpoint();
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
    share_cross_cache(encoder, scorer);
    write_integers(scorer.tensor("tokens"), tokens);
    write_integers(scorer.tensor("targets"), targets);
    const Tensor losses = scorer.run().at("losses");
    for (std::size_t i = 0; i < count * length; ++i) totals[rest[i / length]] -= losses.values<float>()[i];
    rest = rest.subspan(count);
  }
  if (std::any_of(totals.begin(), totals.end(), [](double total) { return std::isnan(total); })) {
    fail(ErrorKind::unsupported, "a text's score is not a number: the weights hold NaN, or need precision f32");
  }
  return totals;
}

Tensor Engine::forced_logits(const Prompt& prompt, const std::vector<int>& tokens) {
  const int steps = static_cast<int>(tokens.size());
  PUMICE_CHECK(steps >= 1 && steps <= sizing_.max_answer_tokens(), "cannot force {} tokens", steps);
  check_tokens(tokens);
  StepShape shape = sizing_.step(1, longest_prompt({&prompt, 1}), 1, steps);
  shape.keep_logits = true;
  text::Searcher& searcher = start_steps({&prompt, 1}, shape);
  searcher.reset({{}, steps});

  const DeviceTensor logits = searcher.session().tensor("logits");
  const std::int64_t width = logits.type().elements();
  Tensor result(DType::f32, {steps, width});
  for (int step = 0; step < steps; ++step) {
    searcher.force(tokens[step]);
    logits.read_bytes(0, &result.mutable_values<float>()[step * width], logits.type().bytes());
  }
  return result;
}

}  // namespace pumice::florence2
