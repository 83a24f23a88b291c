// Florence-2 from pixels in host memory to token ids, through the engine and the search that `Model` runs.

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <random>
#include <stdexcept>

#include "bench.h"
#include "models/florence2/engine.h"

namespace pumice::bench {
namespace {

using florence2::Engine;
using florence2::Prompt;

constexpr int new_tokens = 64;

/// "Describe in detail what is shown in the image.", with ids wrapped for a checkpoint that has fewer.
std::vector<int> bench_prompt(const Engine& engine) {
  std::vector<int> tokens = {0, 47066, 21700, 11, 4617, 99, 16, 2343, 11, 5, 2274, 4, 2};
  for (int& token : tokens) token %= engine.vocabulary_size();
  return tokens;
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

std::vector<Prompt> encode_batch(Engine& engine, const std::vector<Tensor>& images) {
  std::vector<Prompt> prompts;
  for (auto& features : engine.encode_images(images)) prompts.push_back({std::move(features), bench_prompt(engine)});
  return prompts;
}

/// The peer's settings: the end token is banned throughout, and none is forced.
text::SearchSettings fixed_length_search(int beams) {
  return {{.beams = beams, .no_repeat = 3, .min_length = new_tokens + 1}, new_tokens};
}

double megabytes(std::size_t bytes) { return static_cast<double>(bytes) / 1e6; }

void time_batch(const Settings& settings, Engine& engine, int batch) {
  const std::vector<Tensor> images = noise_images(engine.sizing().image_size(), batch);
  const int repeats = settings.repeats_or(15, 3), warm_ups = settings.device.info().is_gpu ? 3 : 1;
  const auto time = [&](const std::string& workload, const std::function<void()>& run) {
    const double ms = median_ms(run, repeats, warm_ups);
    report(workload, ms, {{"peak_device_mb", megabytes(settings.device.peak_memory_bytes())}});
    profile_once(settings, workload, run);
  };

  time(fmt::format("encode batch={}", batch), [&] { engine.encode_prompts(encode_batch(engine, images)); });
  for (const int beams : {1, 3}) {
    std::vector<text::Sequence> first;
    time(fmt::format("generate{} batch={} beams={}", new_tokens, batch, beams), [&] {
      const auto answers = engine.generate(encode_batch(engine, images), fixed_length_search(beams));
      if (first.empty()) first = answers;
      for (int i = 0; i < batch; ++i) {
        if (answers[i].tokens.size() != new_tokens + 1) throw std::runtime_error("an answer has the wrong length");
        if (answers[i].logprobs != first[i].logprobs) throw std::runtime_error("two runs gave different scores");
      }
    });
  }

  const text::SearchSettings greedy = fixed_length_search(1);
  text::Searcher& searcher = engine.start_search(encode_batch(engine, images), greedy);
  const int width = std::min(batch, searcher.width());
  const double ms = median_ms([&] { searcher.run(greedy, width); }, repeats, warm_ups);
  report(fmt::format("decode_step batch={}", width), ms / new_tokens);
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
  Engine engine(florence2::load_config(settings.model), florence2::open_weights(settings.model), settings.device,
                {.precision = settings.precision});
  for (const int batch : settings.batches.empty() ? std::vector{1} : settings.batches) {
    time_batch(settings, engine, batch);
  }
  if (!settings.reference.empty()) check_reference(settings, engine);
}

}  // namespace pumice::bench
