#pragma once

#include <pumice/graph.h>

namespace pumice::whisper {

/// f32 "samples" [160 frames] to Whisper's log-mel "spectrogram" [1, mel bins, frames]. Its powers span 8 decades,
/// so compile it in f32.
Graph spectrogram_graph(std::int64_t mel_bins, std::int64_t frame_count);

}  // namespace pumice::whisper
