#pragma once

// Trains a LoRA adapter for Florence-2. This is what pumice-finetune runs: docs/finetuning.md has the formats, and
// messages call the options by that program's flags.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <pumice/florence2.h>

namespace pumice::florence2 {

/// One change of the adapter. Counts start at 1, and a loss is the mean cross-entropy of the answers' tokens.
struct FinetuneStep {
  std::int64_t step = 0;
  std::int64_t steps = 0;  ///< Of the whole run.
  int epoch = 0;
  double loss = 0;  ///< Before the change.
  /// After the last step of an epoch, if the dataset has `valid/`.
  std::optional<double> validation_loss = {};
};

struct FinetuneOptions {
  /// The dataset's folder.
  std::string data = {};
  /// The adapter's folder. A run that was stopped there goes on.
  std::string output = {};
  /// For examples that bring none. When empty, "<CAPTION>" for caption files and "<OD>" for COCO.
  std::string prompt = {};
  ImageOptions image_options = {};

  /// "text", "all", or names of linear layers with commas between, such as "q_proj,v_proj".
  std::string targets = "text";
  int rank = 8;
  /// The adapter is scaled by alpha / rank; with `rslora`, by alpha / sqrt(rank).
  double alpha = 8;
  bool rslora = false;

  /// A step learns from `batch` examples at once, `accumulate` times over.
  int batch = 4;
  int accumulate = 1;
  int epochs = 10;
  /// AdamW's at the first step. It falls in a straight line to zero.
  double learning_rate = 1e-4;
  /// Decides the adapter's start, and the order of the examples.
  std::uint32_t seed = 0;

  /// Of the frozen weights and the activations: not int8. The adapter is always f32.
  Precision precision = Precision::automatic;
  /// As in `ModelOptions`.
  std::optional<Size> image_size = {};
  std::string tokenizer = {};

  // These run on the calling thread.

  /// Gets each new step. What it throws ends the run, which is saved first.
  std::function<void(const FinetuneStep&)> on_step = {};
  /// Gets sentences to show the user, such as how many examples were found.
  std::function<void(const std::string&)> on_notice = {};
};

/// Trains on the checkpoint in `folder`, and returns every step, those of earlier runs included.
/// A dataset with faults is refused before the first step, by an error that has a line for each.
PUMICE_API std::vector<FinetuneStep> finetune(const std::string& folder, const Device& device,
                                              const FinetuneOptions& options);

}  // namespace pumice::florence2
