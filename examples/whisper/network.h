#pragma once

// Whisper's two graphs, under the names of transformers' checkpoints.

#include <pumice/generate.h>

namespace pumice::whisper {

/// f32 "spectrogram" [1, mel bins, frames] to the keys and values that each decoder layer attends to.
/// It takes two frames for each of its positions: 3,000, or 30 s, in OpenAI's checkpoints.
Graph encoder_graph(const nn::Scope& model, int heads, int decoder_heads);

/// One step of a search. It has an input for each of `encoder`'s outputs, under the same name.
Graph step_graph(const nn::Scope& model, const Graph& encoder, int heads, const SearchConfig& search);

}  // namespace pumice::whisper
