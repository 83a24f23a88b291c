#pragma once

// U-Sleep (Perslev et al., npj Digital Medicine, 2021), a 1-D U-Net that scores sleep stages.
// It is checked against a PyTorch model with seeded weights, tools/ops/usleep_model.py, not against trained ones.

#include <array>

#include <pumice/graph.h>

namespace pumice::usleep {

/// 30 seconds at 128 Hz.
inline constexpr std::int64_t epoch_samples = 3840;
inline constexpr std::array<const char*, 5> stage_names{"W", "N1", "N2", "N3", "REM"};

/// From "signal" [recordings, 2, epochs * epoch_samples] to "probabilities" [recordings, epochs, 5].
Graph build_network(std::int64_t recordings, std::int64_t epochs);

/// Weights and batch-norm statistics that follow from their names. They score no real sleep.
NamedTensors seeded_weights();

}  // namespace pumice::usleep
