#pragma once

// Which static shapes serve a call. Rounding up trades a little work for fewer graphs to compile.

#include "models/florence2/graphs.h"

namespace pumice::florence2 {

class PUMICE_API Sizing {
 public:
  Sizing(const Config& config, const WeightSource& weights, DType dtype, const DeviceInfo& device,
         const ModelOptions& options);

  Size image_size() const { return image_size_; }
  int image_tokens() const { return image_tokens_; }
  /// With <s> and </s>.
  int max_prompt_tokens() const { return encoder_positions_ - image_tokens_; }
  int max_answer_tokens() const { return decoder_positions_; }

  /// How many requests go through the vision tower and the text encoder together, on their way to `slots`.
  int micro_batch(int slots) const;
  /// For the next micro-batch of `images`.
  VisionShape vision(int images) const;
  EncoderShape encoder(int prompts, int prompt_tokens) const;
  /// With the length that `step` reads.
  EncoderShape encoder_for(int prompts, const StepShape& step) const;
  /// The length of a prompt that leaves some room for longer ones.
  int roomy_prompt(int prompt_tokens) const;
  /// With a slot for each of `requests`, or as many as fit the device.
  StepShape step(int requests, int prompt_tokens, int beams, int max_tokens, bool samples = false) const;
  /// For the next part of `candidates`, the longest of which has `tokens`.
  ScoreShape score(const EncoderShape& encoder, int candidates, int tokens) const;
  int default_batch() const;

 private:
  int padded_batch(int count) const;
  /// How many slots of one `shape` fit in `bytes`: a power of two.
  int slots_within(std::size_t bytes, const StepShape& shape) const;

  const Config& config_;
  std::size_t element_bytes_, device_bytes_;
  bool is_gpu_;
  Size image_size_;
  int image_tokens_ = 0, encoder_positions_ = 0, decoder_positions_ = 0, vision_batch_ = 0;
};

}  // namespace pumice::florence2
