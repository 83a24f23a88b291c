#pragma once

// The graphs that `Model` runs. Tensors of one name pass from one graph to the next without leaving the device.
// `dtype` is that of their params and activations.

#include <pumice/florence2.h>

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
PUMICE_API Graph pixel_graph(const Config& config, const WeightSource& weights, DType dtype, const VisionShape& shape);

struct EncoderShape {
  int batch = 1;
  int image_tokens = 0;
  int length = 0;  ///< The image tokens, the prompt and its padding.
  bool operator==(const EncoderShape&) const = default;
};

/// "image_features", i32 "prompt" [batch, length - image tokens] and i32 "lengths" [batch] to "cross_cache", the keys
/// and values that the decoder attends to.
PUMICE_API Graph cross_cache_graph(const Config& config, const WeightSource& weights, DType dtype,
                                   const EncoderShape& shape);

struct StepShape {
  EncoderShape encoder;  ///< Its batch counts the slots.
  int beams = 1;
  int capacity = 0;  ///< In tokens, after the start token.
  bool samples = false;
  bool keep_logits = false;  ///< For one row: adds the f32 state "logits" [capacity, vocabulary].
  bool operator==(const StepShape&) const = default;
};

/// One step of a search over "cross_cache", for `generate::Generator`.
PUMICE_API Graph step_graph(const Config& config, const WeightSource& weights, DType dtype, const StepShape& shape);

struct ScoreShape {
  EncoderShape encoder;
  int rows = 1;
  int length = 0;
  bool operator==(const ScoreShape&) const = default;
};

inline constexpr int ignored_target = -100;

/// "cross_cache", "lengths", and i32 "tokens" and "targets" [rows, length] to each target's f32 cross-entropy,
/// "losses".
PUMICE_API Graph score_graph(const Config& config, const WeightSource& weights, DType dtype, const ScoreShape& shape);

}  // namespace pumice::florence2
