#pragma once

// The inputs that the florence2 and stream suites share.

#include "bench.h"
#include "models/florence2/scheduler.h"

namespace pumice::bench {

florence2::Engine open_engine(const Settings& settings);
std::vector<Tensor> noise_images(florence2::Size size, int count);
/// The peer's settings: the end token is banned throughout, and none is forced.
florence2::Query fixed_length_query(const florence2::Engine& engine, florence2::ImagePtr image, int beams, int tokens);
Figures peak_memory(const Settings& settings);

}  // namespace pumice::bench
