#include "models/florence2/sizing.h"

#include <algorithm>
#include <bit>

#include "core/arithmetic.h"
#include "core/check.h"
#include "models/florence2/bart.h"
#include "models/florence2/vision.h"

namespace pumice::florence2 {
namespace {

constexpr int length_bucket = 16, roomy_length_bucket = 64;
constexpr int max_batch = 256;
constexpr std::size_t assumed_device_bytes = std::size_t{4} << 30;
// Eight full-size images fill most GPUs, and sixteen one with over 32 GB. One already overflows a CPU's caches.
constexpr std::int64_t full_image_pixels = 768 * 768;
constexpr int gpu_micro_batch = 8;
// Scoring keeps a row of logits for each token: 53 MB for this many.
constexpr int score_tokens = 256;

int power_of_two_above(int n) { return static_cast<int>(std::bit_ceil(static_cast<unsigned>(n))); }

/// From 1 to `max_batch`.
int power_of_two_below(std::size_t n) {
  return static_cast<int>(std::bit_floor(std::clamp<std::size_t>(n, 1, max_batch)));
}

}  // namespace

Sizing::Sizing(const Config& config, const WeightSource& weights, DType dtype, const DeviceInfo& device,
               const ModelOptions& options)
    : config_(config),
      element_bytes_(size_of(dtype)),
      device_bytes_(device.memory_bytes > 0 ? device.memory_bytes : assumed_device_bytes),
      is_gpu_(device.is_gpu),
      image_size_(options.image_size.value_or(config_.image_size)),
      vision_batch_(options.vision_batch) {
  PUMICE_CHECK(vision_batch_ >= 0, "vision_batch is {}", vision_batch_);
  const WeightNames names(weights);
  encoder_positions_ = position_count(names, Stack::encoder);
  decoder_positions_ = position_count(names, Stack::decoder);
  if (config_.stages.empty()) return;

  image_tokens_ = image_token_count(config_, names, image_size_);
  PUMICE_CHECK(max_prompt_tokens() >= 2,
               "the image size {}x{} takes {} tokens, which leaves no room for a prompt in this model's {} positions",
               image_size_.width, image_size_.height, image_tokens_, encoder_positions_);
  if (vision_batch_ == 0) {
    const std::int64_t pixels = std::int64_t{image_size_.width} * image_size_.height;
    // A full-size image of the large model needs up to 256 MB of arena; spend at most a quarter of the device on them.
    const int images = is_gpu_ ? std::min(device_bytes_ >> 30 > 32 ? 2 * gpu_micro_batch : gpu_micro_batch,
                                          power_of_two_below(device_bytes_ >> 30))
                               : 1;
    vision_batch_ = power_of_two_below(images * full_image_pixels / pixels);
  }
}

// Idle rows cost a GPU little and a compilation much. On a CPU it is the other way round.
int Sizing::padded_batch(int count) const {
  if (!is_gpu_) return count;
  return count <= 8 ? power_of_two_above(count) : static_cast<int>(round_up(count, 8));
}

int Sizing::micro_batch(int slots) const { return std::clamp(vision_batch_, 1, padded_batch(slots)); }

VisionShape Sizing::vision(int images) const { return {std::min(padded_batch(images), vision_batch_), image_size_}; }

EncoderShape Sizing::encoder(int prompts, int prompt_tokens) const {
  const auto length = static_cast<int>(round_up(image_tokens_ + prompt_tokens, length_bucket));
  return {padded_batch(prompts), image_tokens_, std::min(length, encoder_positions_)};
}

EncoderShape Sizing::encoder_for(int prompts, const StepShape& step) const {
  return {padded_batch(prompts), image_tokens_, step.encoder.length};
}

int Sizing::roomy_prompt(int prompt_tokens) const {
  return static_cast<int>(round_up(image_tokens_ + prompt_tokens, roomy_length_bucket)) - image_tokens_;
}

int Sizing::slots_within(std::size_t bytes, const StepShape& shape) const {
  const std::size_t token_bytes = 2 * element_bytes_ * config_.decoder.layers * config_.text_width;
  const std::size_t cross_bytes = token_bytes * shape.encoder.length;
  const std::size_t slots = bytes / (cross_bytes + token_bytes * shape.beams * shape.capacity);
  // All the cross-attention keys are one tensor. Vulkan's stay under 4 GiB, and on many smaller GPUs under 2.
  const std::size_t largest_tensor = (std::size_t{device_bytes_ >> 30 > 32 ? 4U : 2U} << 30) - 1;
  return power_of_two_below(is_gpu_ ? std::min(slots, largest_tensor / cross_bytes) : slots);
}

StepShape Sizing::step(int requests, int prompt_tokens, int beams, int max_tokens, bool samples) const {
  StepShape shape = {encoder(requests, prompt_tokens), beams, power_of_two_above(std::max(max_tokens, 64)), samples};
  shape.encoder.batch = std::min(shape.encoder.batch, slots_within(device_bytes_ / 3, shape));
  return shape;
}

ScoreShape Sizing::score(const EncoderShape& encoder, int candidates, int tokens) const {
  const int length = std::min(power_of_two_above(std::max(tokens, 8)), decoder_positions_);
  return {encoder, std::min(padded_batch(candidates), std::max(score_tokens / length, 1)), length};
}

int Sizing::default_batch() const {
  // On a CPU a second image shares each step's pass over the weights, and a third would pass 1.5 GB for base.
  if (!is_gpu_) return std::clamp(vision_batch_, 2, 8);
  const StepShape longest = step(1, 2, config_.search.beams, std::min(Request().max_tokens, decoder_positions_));
  // A step's fixed cost is worth sharing among 128 only on a large GPU, which its memory gives away.
  return std::max(std::min(32, slots_within(device_bytes_ / 4, longest)),
                  std::min(128, slots_within(device_bytes_ / 8, longest)));
}

}  // namespace pumice::florence2
