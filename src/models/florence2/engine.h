#pragma once

// Florence-2 from pixels and token ids to token ids: all of `Model` but the text. One thread at a time may use it.

#include <pumice/nn.h>

#include "models/florence2/sizing.h"
#include "text/search.h"

namespace pumice::florence2 {

namespace detail {
/// One image's tokens: an entry of the block that its micro-batch was written to.
struct ImageFeatures {
  std::shared_ptr<const DeviceTensor> block;
  int index = 0;
};
}  // namespace detail

struct Prompt {
  detail::ImageFeatures image;
  std::vector<int> tokens;  ///< With <s> and </s>.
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

  /// Checks `settings`, and holds the token limit to the position table.
  text::SearchSettings checked(text::SearchSettings settings) const;
  void check_prompt(const std::vector<int>& tokens) const;
  /// These compile what a batch will need. The two may run at the same time.
  void preload_vision(int batch) { vision_.get(sizing_.vision(batch)); }
  void preload_text(int batch, const std::vector<int>& prompt, const text::SearchSettings& settings);

  /// It may return before the device is done.
  std::vector<detail::ImageFeatures> encode_images(std::span<const Tensor> pixels, PixelForm form = PixelForm::bytes);
  /// Runs the text encoder alone, and waits.
  void encode_prompts(std::span<const Prompt> prompts);
  /// Starts the text encoder on as many of `prompts` as the searcher's width. `settings` must have been checked.
  text::Searcher& start_search(std::span<const Prompt> prompts, const text::SearchSettings& settings);
  std::vector<text::Sequence> generate(std::span<const Prompt> prompts, const text::SearchSettings& settings,
                                       const text::SearchHooks& hooks = {});
  /// The summed log-probability of each answer's tokens, the first of which follows the start token.
  std::vector<double> score(const Prompt& prompt, const std::vector<std::vector<int>>& answers,
                            const std::function<void()>& checkpoint = {});
  /// f32 [tokens, vocabulary]: what the search's own step gives after each of `tokens`.
  Tensor forced_logits(const Prompt& prompt, const std::vector<int>& tokens);

 private:
  Executable compiled(const Graph& graph) const { return compile(graph, parameters_, compile_options_); }
  void check_tokens(std::span<const int> tokens) const;
  int longest_prompt(std::span<const Prompt> prompts) const;
  void compile_text_graphs(const StepShape& shape);
  std::shared_ptr<const DeviceTensor> free_block(const TensorType& type);
  void drop_spare_blocks();
  void copy_images(std::span<const Prompt> prompts, const DeviceTensor& destination) const;
  Session& start_encoder(std::span<const Prompt> prompts, const EncoderShape& shape);
  text::Searcher& start_steps(std::span<const Prompt> prompts, const StepShape& shape);

  Config config_;
  std::shared_ptr<const WeightSource> weights_;
  DType dtype_;
  CompileOptions compile_options_;
  Sizing sizing_;
  int vocabulary_size_ = 0;
  Parameters parameters_;
  nn::ShapeCache<VisionShape, Session> vision_;
  nn::ShapeCache<EncoderShape, Session> encoders_;
  nn::ShapeCache<StepShape, text::Searcher> steppers_;
  nn::ShapeCache<ScoreShape, Session> scorers_;
  /// Every block of image features. One that nobody else holds is free.
  std::vector<std::shared_ptr<const DeviceTensor>> blocks_;
};

}  // namespace pumice::florence2
