#include "whisper/spectrogram.h"

#include <pumice/ops.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "whisper/audio.h"

namespace pumice::whisper {
namespace {

constexpr int frame_samples = 400, hop_samples = 160;
constexpr int frequencies = frame_samples / 2 + 1;

/// [2 frequencies, frame_samples]: a Hann window times each cosine of the Fourier transform, then each sine.
Tensor fourier_basis() {
  std::vector<double> cosines(frame_samples);
  for (int n = 0; n < frame_samples; ++n) cosines[n] = std::cos(2 * std::numbers::pi * n / frame_samples);
  std::vector<float> basis;
  for (const int phase : {0, frame_samples / 4}) {
    for (int k = 0; k < frequencies; ++k) {
      for (int n = 0; n < frame_samples; ++n) {
        basis.push_back(static_cast<float>((1 - cosines[n]) / 2 * cosines[(k * n + phase) % frame_samples]));
      }
    }
  }
  return {{2 * frequencies, frame_samples}, basis};
}

/// [bins, frequencies]: triangles of equal area, evenly spaced on Slaney's mel scale. That is linear up to 15 mels at
/// 1 kHz, and then gains 27 mels for each factor of 6.4.
Tensor mel_filters(std::int64_t bins) {
  const double top = 15 + 27 * std::log(sample_rate / 2000.0) / std::log(6.4);
  const auto corner = [&](std::int64_t i) {
    const double mel = top * static_cast<double>(i) / static_cast<double>(bins + 1);
    return 1000 * (mel < 15 ? mel / 15 : std::pow(6.4, (mel - 15) / 27));
  };
  std::vector<float> filters;
  for (std::int64_t bin = 0; bin < bins; ++bin) {
    const double low = corner(bin), peak = corner(bin + 1), high = corner(bin + 2);
    for (int k = 0; k < frequencies; ++k) {
      const double hertz = 1.0 * k * sample_rate / frame_samples;
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      filters.push_back(static_cast<float>(std::max(height, 0.0) * 2 / (high - low)));
    }
  }
  return {{bins, frequencies}, filters};
}

}  // namespace

Graph spectrogram_graph(std::int64_t mel_bins, std::int64_t frame_count) {
  Graph graph("spectrogram");
  const Value samples = graph.input("samples", DType::f32, {frame_count * hop_samples});
  // Frame i is centred on sample i * hop_samples.
  const Value padded = pad(samples, {frame_samples / 2}, {frame_samples / 2}, {.mode = PadMode::reflect});
  const Value frames = crop(unfold(padded, 0, frame_samples, hop_samples), 0, 0, frame_count);
  const Value parts = linear(frames, graph.constant(fourier_basis()));
  const Value real = crop(parts, 1, 0, frequencies), imaginary = crop(parts, 1, frequencies, frequencies);
  const Value powers = linear(real * real + imaginary * imaginary, graph.constant(mel_filters(mel_bins)));
  const Value decades = log(maximum(powers, 1e-10)) * std::numbers::log10e;
  const Value scaled = (maximum(decades, max(decades) - 8) + 4) / 4;
  graph.output("spectrogram", unsqueeze(transpose(scaled, 0, 1), 0));
  return graph;
}

}  // namespace pumice::whisper
