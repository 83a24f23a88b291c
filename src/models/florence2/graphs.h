#pragma once

// The graphs that `Model` runs. Tensors of one name pass from one graph to the next without leaving the device.

#include "models/florence2/network.h"

namespace pumice::florence2 {

enum class PixelForm {
  bytes,       ///< u8 [height, width, 3], which the device normalises.
  normalised,  ///< f32 [3, height, width], as transformers takes them.
};

TensorType pixel_type(Size size, PixelForm form);

struct VisionShape {
  int batch = 1;
  Size size;
  PixelForm form = PixelForm::bytes;
  bool operator==(const VisionShape&) const = default;
};

/// "pixels" [batch, ...] to "image_features" [batch, image tokens, text width].
PUMICE_API Graph pixel_graph(const Blueprint& blueprint, const VisionShape& shape);

struct MemoryShape {
  int batch = 1;
  int image_tokens = 0;
  int length = 0;  ///< The image tokens, the prompt and its padding.
  bool operator==(const MemoryShape&) const = default;
};

/// "image_features", i32 "prompt" [batch, length - image tokens] and i32 "lengths" [batch] to "memory", the keys and
/// values that the decoder attends to.
PUMICE_API Graph memory_graph(const Blueprint& blueprint, const MemoryShape& shape);

struct StepShape {
  MemoryShape memory;
  int beams = 1;
  int capacity = 0;          ///< In tokens, the start token included.
  bool keep_logits = false;  ///< Adds the f32 output "logits" [batch * beams, vocabulary].
  bool operator==(const StepShape&) const = default;
};

/// One step of a search over "memory" and "lengths", for `text::Searcher`.
PUMICE_API Graph step_graph(const Blueprint& blueprint, const StepShape& shape);

struct ScoreShape {
  MemoryShape memory;
  int rows = 1;
  int length = 0;
  bool operator==(const ScoreShape&) const = default;
};

inline constexpr int ignored_target = -100;

/// "memory", "lengths", and i32 "tokens" and "targets" [rows, length] to each target's f32 cross-entropy, "losses".
PUMICE_API Graph score_graph(const Blueprint& blueprint, const ScoreShape& shape);

}  // namespace pumice::florence2
