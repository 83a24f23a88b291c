#pragma once

// The adapter and its optimiser on a device.

#include <span>

#include "models/florence2/finetune/loss_graph.h"

namespace pumice::florence2::finetuning {

/// An example as the model takes it. Both texts run from <s> to </s>.
struct Row {
  Tensor image;  ///< u8 [height, width, 3], or its features if `BatchShape::takes_features`.
  std::span<const int> prompt, answer;
};

/// How many tokens the rows' loss counts.
std::size_t answer_token_count(std::span<const Row> rows);

class PUMICE_API Trainer {
 public:
  /// `layout` must outlive this.
  Trainer(const Config& config, std::shared_ptr<const WeightSource> weights, const Device& device,
          const AdapterLayout& layout, const BatchShape& shape, int accumulate);

  /// Learns from up to `accumulate` batches of rows, and returns their mean loss before that.
  double step(std::span<const Row> rows, double learning_rate);
  /// Of up to one batch of rows.
  double summed_loss(std::span<const Row> rows);

  /// "adapter", and what the optimiser remembers.
  NamedTensors states();
  /// A state that `tensors` lacks stays as it is.
  void set_states(const WeightSource& tensors);

 private:
  void write_batch(Session& session, std::span<const Row> rows) const;
  [[noreturn]] void throw_not_finite(const char* what) const;

  Config config_;
  std::shared_ptr<const WeightSource> weights_;
  const AdapterLayout& layout_;
  BatchShape shape_;
  int accumulate_;
  Parameters parameters_;
  Executable executable_;
  Session training_;
  std::optional<Session> validation_;
};

}  // namespace pumice::florence2::finetuning
