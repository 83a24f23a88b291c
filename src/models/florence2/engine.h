#pragma once

// Florence-2's graphs on a device, over one copy of the weights. One thread at a time may use it.

#include <pumice/generate.h>

#include <span>

#include "models/florence2/sizing.h"

namespace pumice::florence2 {

namespace detail {
/// One image: its pixels until the vision tower has run, and then an entry of the block that its micro-batch filled.
struct ImageFeatures {
  std::uint64_t engine = 0;
  Tensor pixels;
  std::shared_ptr<const DeviceTensor> block = {};
  int index = 0;
};
}  // namespace detail

using ImagePtr = std::shared_ptr<detail::ImageFeatures>;

struct Prompt {
  ImagePtr image;           ///< Null for a plain BART.
  std::vector<int> tokens;  ///< With <s> and </s>.

  bool awaits_vision() const { return image && !image->block; }
};

class PUMICE_API Engine {
 public:
  /// Throws for a tensor that is missing or misshapen. A config without vision stages is a plain BART.
  Engine(Config config, std::shared_ptr<const WeightSource> weights, const Device& device, const ModelOptions& options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  const Config& config() const { return config_; }
  const Sizing& sizing() const { return sizing_; }
  DType dtype() const { return dtype_; }
  int vocabulary_size() const { return vocabulary_size_; }

  void check_prompt(const Prompt& prompt) const;
  /// These compile what a batch will need. The two may run at the same time.
  void preload_vision(int images) { vision_.get(sizing_.vision(images)); }
  void preload_text(int prompts, const StepShape& step);

  /// Checks the pixels, and keeps them for `run_vision`. Any thread may call it.
  ImagePtr defer_image(const Tensor& pixels, PixelForm form = PixelForm::bytes) const;
  /// For those that still need it, which are all different. These three may return before the device is done.
  void run_vision(std::vector<ImagePtr> images);
  std::vector<ImagePtr> encode_images(std::span<const Tensor> pixels, PixelForm form = PixelForm::bytes);
  /// Runs the text encoder, after the vision tower. Its session is the caller's alone for as long as it is held.
  std::shared_ptr<Session> encode_prompts(std::span<const Prompt> prompts, const EncoderShape& shape);
  /// An empty generator, which is likewise the caller's alone.
  std::shared_ptr<generate::Generator> generator(const StepShape& shape);
  /// `request`, with the cross-attention keys of the `index`-th prompt that `encoder` ran on.
  generate::Request with_keys(generate::Request request, const Prompt& prompt, Session& encoder, int index) const;

  /// The summed log-probability of each answer's tokens, the first of which follows the start token.
  /// `between_parts` may throw.
  std::vector<double> score(const Prompt& prompt, const std::vector<std::vector<int>>& answers,
                            const std::function<void()>& between_parts = {});
  /// f32 [tokens, vocabulary]: what the search's own step gives after each of `tokens`.
  Tensor forced_logits(const Prompt& prompt, const std::vector<int>& tokens);

 private:
  /// A cached session that a stream may keep between its turns. Whoever asks meanwhile gets another.
  template <class Runner>
  class Lendable {
   public:
    explicit Lendable(const Executable& executable)
        : executable_(executable), runner_(std::make_shared<Runner>(executable)) {}

    std::shared_ptr<Runner> lend() {
      if (runner_.use_count() > 1) runner_ = std::make_shared<Runner>(executable_);
      return runner_;
    }

   private:
    Executable executable_;
    std::shared_ptr<Runner> runner_;
  };

  Executable compiled(const Graph& graph) const { return compile(graph, parameters_, compile_options_); }
  std::shared_ptr<const DeviceTensor> free_block(const TensorType& type);
  void drop_spare_blocks();
  std::shared_ptr<Session> encode_alone(const Prompt& prompt);

  std::uint64_t id_;
  Config config_;
  std::shared_ptr<const WeightSource> weights_;
  DType dtype_;
  CompileOptions compile_options_;
  Sizing sizing_;
  int vocabulary_size_ = 0;
  Parameters parameters_;
  nn::ShapeCache<VisionShape> vision_;
  nn::ShapeCache<EncoderShape, Lendable<Session>> encoders_;
  nn::ShapeCache<StepShape, Lendable<generate::Generator>> generators_;
  nn::ShapeCache<ScoreShape> scorers_;
  /// Every block of image features. One that nobody else holds is free.
  std::vector<std::shared_ptr<const DeviceTensor>> blocks_;
};

}  // namespace pumice::florence2
