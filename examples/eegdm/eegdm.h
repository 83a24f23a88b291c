#pragma once

// EEGDM (arXiv 2508.14086), a diffusion model of EEG, and its classifier of events. The weights decide all sizes.
// It is checked against a PyTorch model with seeded weights, tools/ops/eegdm_model.py, not against trained ones.

#include <memory>

#include <pumice/graph.h>
#include <pumice/weights.h>

namespace pumice::eegdm {

using Weights = std::shared_ptr<const WeightSource>;

inline constexpr int diffusion_steps = 50;
/// 5 seconds at 200 Hz.
inline constexpr int published_length = 1000;

std::int64_t channel_count(const Weights& weights);

/// From "signal" [batch, channels, length] and the i32 scalar "step" to "prediction", of the signal's shape.
Graph build_predictor(const Weights& weights, std::int64_t batch, std::int64_t length);
/// From "signal" to "logits" [batch, classes].
Graph build_classifier(const Weights& weights, std::int64_t batch, std::int64_t length);

/// The authors' sampler runs steps 49 down to 1.
inline constexpr int sampler_runs = diffusion_steps - 1;
/// Each run is one step. After `sampler_runs`, the state "signal" is a sample for the i32 scalar "seed", and the next
/// run starts another.
Graph build_sampler(const Weights& weights, std::int64_t batch, std::int64_t length);

/// The published model's, unless changed.
struct Sizes {
  std::int64_t channels = 22, width = 128, modes = 64, blocks = 20, classifier_blocks = 8;
};
/// A classifier's checkpoint, backbone included, that follows from its tensors' names. It knows nothing of real EEG.
NamedTensors seeded_weights(const Sizes& sizes = {});

}  // namespace pumice::eegdm
