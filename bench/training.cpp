// One LoRA step of Florence-2, from pixels in host memory: forward, backward, clipping and AdamW.

#include <fmt/core.h>

#include <stdexcept>

#include "florence2.h"
#include "models/florence2/finetune/trainer.h"

namespace pumice::bench {
namespace {

namespace finetuning = florence2::finetuning;

void time_lora_step(const Settings& settings, const std::string& targets, int batch) {
  // As in the peer, the prompt has 13 tokens and the answer 64. Padding the prompt to 15 is the trainer's own choice.
  constexpr int prompt_tokens = 13, padded_prompt_tokens = 15, answer_tokens = 64;
  const florence2::Config config = florence2::load_config(settings.model);
  const std::shared_ptr<const WeightSource> weights = florence2::open_weights(settings.model);
  const finetuning::AdapterLayout layout(config, *weights, {.targets = targets});
  const Precision precision =
      settings.precision == Precision::automatic ? settings.device.info().precision : settings.precision;
  const finetuning::BatchShape shape = {batch, config.image_size, padded_prompt_tokens, answer_tokens,
                                        precision == Precision::f16 ? DType::f16 : DType::f32};
  finetuning::Trainer trainer(config, weights, settings.device, layout, shape, 1);
  std::mt19937 random;
  trainer.set_states(*weights_from({{"adapter", layout.initial(random)}}));

  std::vector<int> tokens(static_cast<std::size_t>(batch + 1) * answer_tokens);
  for (int& token : tokens) token = static_cast<int>(4 + random() % 1000);
  std::vector<finetuning::Row> rows;
  for (const Tensor& image : noise_images(config.image_size, batch)) {
    const std::span<const int> all = tokens;
    rows.push_back({image, all.first(prompt_tokens), all.subspan((rows.size() + 1) * answer_tokens, answer_tokens)});
  }

  std::vector<double> losses;
  const auto step = [&] { losses.push_back(trainer.step(rows, 1e-4)); };
  const std::string workload = fmt::format("lora_step targets={} batch={}", targets, batch);
  const double ms = median_ms(step, settings.repeats_or(9, 1), 1);
  if (!(losses.back() < losses.front())) throw std::runtime_error(workload + ": the loss did not fall");
  Figures figures = peak_memory(settings);
  figures.insert(figures.end(), {{"first_loss", losses.front()}, {"last_loss", losses.back()}});
  report(workload, ms, figures);
  profile_once(settings, workload, step);
}

}  // namespace

// The device's peak only rises, so the order is that of the memory needed.
void run_training(const Settings& settings) {
  for (const int batch : settings.batches.empty() ? std::vector{1, 8} : settings.batches) {
    for (const char* targets : {"text", "all"}) time_lora_step(settings, targets, batch);
  }
}

}  // namespace pumice::bench
