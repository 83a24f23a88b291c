// Florence-2 from pixels in host memory to token ids, through the engine and the search that `Model` runs.

#include "florence2.h"

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <random>
#include <stdexcept>

namespace pumice::bench {

using florence2::Engine;
using florence2::Query;

Engine open_engine(const Settings& settings) {
  return {florence2::load_config(settings.model),
          florence2::open_weights(settings.model),
          settings.device,
          {.precision = settings.precision}};
}

std::vector<Tensor> noise_images(florence2::Size size, int count) {
  std::minstd_rand random;
  std::vector<Tensor> images;
  for (int i = 0; i < count; ++i) {
    Tensor& image = images.emplace_back(DType::u8, Shape{size.height, size.width, 3});
    for (std::uint8_t& sample : image.mutable_values<std::uint8_t>()) sample = random() >> 8;
  }
  return images;
}

Query fixed_length_query(const Engine& engine, florence2::ImagePtr image, int beams, int tokens) {
  // "Describe in detail what is shown in the image.", with ids wrapped for a checkpoint that has fewer.
  std::vector<int> prompt = {0, 47066, 21700, 11, 4617, 99, 16, 2343, 11, 5, 2274, 4, 2};
  for (int& token : prompt) token %= engine.vocabulary_size();
  const SearchConfig search = {.beams = beams, .no_repeat = 3, .min_length = engine.sizing().max_answer_tokens() + 1};
  return florence2::checked(engine, {{std::move(image), prompt}, {.search = search, .max_new_tokens = tokens}});
}

Figures peak_memory(const Settings& settings) {
  return {{"peak_device_mb", static_cast<double>(settings.device.peak_memory_bytes()) / 1e6}};
}

namespace {

constexpr int new_tokens = 64;

std::vector<Query> queries_for(Engine& engine, const std::vector<Tensor>& images, int beams) {
  std::vector<Query> queries;
  for (const auto& image : engine.encode_images(images))
    queries.push_back(fixed_length_query(engine, image, beams, new_tokens));
  return queries;
}

/// In micro-batches, as the scheduler does. Returns the last one's session.
std::shared_ptr<Session> encode_prompts(Engine& engine, std::span<const Query> queries) {
  const florence2::StepShape step = florence2::step_for(engine, queries[0], static_cast<int>(queries.size()));
  const std::size_t micro_batch = engine.sizing().micro_batch(static_cast<int>(queries.size()));
  for (;; queries = queries.subspan(micro_batch)) {
    std::vector<florence2::Prompt> prompts;
    for (const Query& query : queries.first(std::min(micro_batch, queries.size()))) prompts.push_back(query.prompt);
    auto encoder = engine.encode_prompts(prompts, engine.sizing().encoder_for(static_cast<int>(prompts.size()), step));
    if (queries.size() <= micro_batch) return encoder;
  }
}

void time_batch(const Settings& settings, Engine& engine, int batch) {
  const std::vector<Tensor> images = noise_images(engine.sizing().image_size(), batch);
  const int repeats = settings.repeats_or(15, 3), warm_ups = settings.device.info().is_gpu ? 3 : 1;
  const auto time = [&](const std::string& workload, const std::function<void()>& run) {
    const double ms = median_ms(run, repeats, warm_ups);
    report(workload, ms, peak_memory(settings));
    profile_once(settings, workload, run);
  };

  time(fmt::format("encode batch={}", batch), [&] { encode_prompts(engine, queries_for(engine, images, 1))->wait(); });
  for (const int beams : {1, 3}) {
    std::vector<generate::Sequence> first;
    time(fmt::format("generate{} batch={} beams={}", new_tokens, batch, beams), [&] {
      const auto answers = florence2::answer_all(engine, queries_for(engine, images, beams));
      if (first.empty()) first = answers;
      for (int i = 0; i < batch; ++i) {
        if (answers[i].tokens.size() != new_tokens + 1) throw std::runtime_error("an answer has the wrong length");
        if (answers[i].logprobs != first[i].logprobs) throw std::runtime_error("two runs gave different scores");
      }
    });
  }

  const Query query = queries_for(engine, {images[0]}, 1)[0];
  const std::shared_ptr<Session> encoder = encode_prompts(engine, {&query, 1});
  const auto generator = engine.generator(florence2::step_for(engine, query, batch));
  const int width = std::min(batch, generator->free_slots());
  const auto run_steps = [&] {
    for (int i = 0; i < width; ++i) generator->add(engine.with_keys(query.request, query.prompt, *encoder, 0));
    while (!generator->empty()) generator->advance();
  };
  report(fmt::format("decode_step batch={}", width), median_ms(run_steps, repeats, warm_ups) / new_tokens);
}

double relative_logit_error(const Tensor& found, const Tensor& expected) {
  if (found.shape() != expected.shape()) {
    throw std::runtime_error("the reference has logits " + to_string(expected.shape()) + ", the model " +
                             to_string(found.shape()));
  }
  const std::span<const float> ours = found.values<float>(), theirs = expected.values<float>();
  double difference = 0, size = 0;
  for (std::size_t i = 0; i < ours.size(); ++i) {
    difference += std::pow(ours[i] - theirs[i], 2);
    size += std::pow(theirs[i], 2);
  }
  return std::sqrt(difference / size);
}

void check_reference(const Settings& settings, Engine& engine) {
  const std::shared_ptr<const WeightSource> reference = open_safetensors(settings.reference);
  const florence2::Size size = engine.sizing().image_size();
  const Tensor pixels = reference->read("pixels").reshaped({3, size.height, size.width});
  const std::vector<int> forced = reference->read("decoder_ids").to_vector<int>();
  const auto logits = [&] {
    const auto image = engine.encode_images({&pixels, 1}, florence2::PixelForm::normalised)[0];
    return engine.forced_logits({image, reference->read("prompt_ids").to_vector<int>()}, forced);
  };
  const Tensor first = logits(), second = logits();
  const bool same_bits = std::memcmp(first.data(), second.data(), first.bytes()) == 0;
  const double error = relative_logit_error(first, reference->read("logits"));
  report_figures(fmt::format("logits steps={}", forced.size()), {{"relative_error", error}, {"same_bits", same_bits}});

  const double limit = settings.precision == Precision::int8 ? 1e-1 : engine.dtype() == DType::f16 ? 1e-2 : 1e-4;
  if (!(error <= limit)) throw std::runtime_error(fmt::format("the logits' relative error is over {}", limit));
  if (!same_bits) throw std::runtime_error("two runs gave different logits");
}

}  // namespace

void run_florence2(const Settings& settings) {
  Engine engine = open_engine(settings);
  for (const int batch : settings.batches.empty() ? std::vector{1} : settings.batches) {
    time_batch(settings, engine, batch);
  }
  if (!settings.reference.empty()) check_reference(settings, engine);
}

}  // namespace pumice::bench
