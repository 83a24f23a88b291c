#pragma once

// Ops on signals, sequences and images. They follow the rules of <pumice/ops.h>.

#include <pumice/ops.h>

namespace pumice {

// ---- Fourier transforms, of any length, computed in f32. A complex tensor has a last axis of 2: real, imaginary.

/// x [..., N, 2] gives [..., N, 2], unscaled.
PUMICE_API Value fft(const Value& x);
/// The inverse, which divides by N.
PUMICE_API Value ifft(const Value& x);
/// Real x [..., N] gives its first N / 2 + 1 bins: [..., N / 2 + 1, 2].
PUMICE_API Value rfft(const Value& x);
/// The inverse: x [..., length / 2 + 1, 2] gives real [..., length].
PUMICE_API Value irfft(const Value& x, std::int64_t length);

struct StftOptions {
  std::int64_t hop = 0;  ///< 0 for a quarter of the frame.
  Value window = {};     ///< A vector. One shorter than the frame is centred in it. Ones unless given.
  bool center = true;    ///< Pads x by half a frame at each end.
  PadMode pad_mode = PadMode::reflect;
};
/// PyTorch's one-sided `stft`: real x [..., L] gives [..., frame / 2 + 1, frames, 2].
PUMICE_API Value stft(const Value& x, std::int64_t frame, const StftOptions& options = {});

/// A long convolution of each channel with its own filter, by FFT: x [..., C, L] by filters [C, K] gives [..., C, L].
/// y[t] is the sum over j of filter[j] x[t + lookahead - j], with zeros outside x. So a lookahead of 0 is causal, and
/// unlike `conv1d` the filter is flipped. The lookahead is below K.
PUMICE_API Value fft_conv1d(const Value& x, const Value& filters, std::int64_t lookahead = 0);

// ---- Recurrent layers: one layer in one direction, over x [T, B, I]

/// PyTorch's tensors. G is 4 H for an LSTM (gates i, f, g, o), and 3 H for a GRU (r, z, n). A bias may be empty.
struct RecurrentWeights {
  Value weight_ih;     ///< [G, I]
  Value weight_hh;     ///< [G, H]
  Value bias_ih = {};  ///< [G]
  Value bias_hh = {};  ///< [G]
};
struct RecurrentOptions {
  Value hidden = {};     ///< [B, H] before the first step. Zeros unless given.
  Value cell = {};       ///< The same, for an LSTM.
  Value lengths = {};    ///< i32 [B]. Later steps leave the state alone, and output zeros.
  bool reverse = false;  ///< Runs from each sequence's last step to its first.
};
struct RecurrentResult {
  Value output;     ///< [T, B, H]
  Value hidden;     ///< [B, H] after the last step.
  Value cell = {};  ///< The same, for an LSTM.
};
PUMICE_API RecurrentResult lstm(const Value& x, const RecurrentWeights& weights, const RecurrentOptions& options = {});
/// The reset gate applies after the product with `weight_hh`, as in PyTorch.
PUMICE_API RecurrentResult gru(const Value& x, const RecurrentWeights& weights, const RecurrentOptions& options = {});

// ---- Resampling images, with PyTorch's options

enum class ResampleMode { linear, nearest, cubic };

struct Resize2dOptions {
  ResampleMode mode = ResampleMode::linear;
  bool align_corners = false;  ///< Unlike `interpolate1d`'s, the default is PyTorch's. Not for `nearest`.
  bool antialias = false;      ///< Widens the filter when shrinking. Not for `nearest`.
};
/// PyTorch's `interpolate` to a size, over the last two axes.
PUMICE_API Value resize2d(const Value& x, Size2d size, const Resize2dOptions& options = {});

struct GridSampleOptions {
  ResampleMode mode = ResampleMode::linear;
  PadMode padding = PadMode::constant;  ///< `constant` is zeros, and `edge` PyTorch's "border". Not `wrap`.
  bool align_corners = false;
};
/// x [N, C, H, W] at the points of grid [N, H_out, W_out, 2], each (x, y) from -1 to 1, gives [N, C, H_out, W_out].
/// Likewise with one or three axes in place of two.
PUMICE_API Value grid_sample(const Value& x, const Value& grid, const GridSampleOptions& options = {});

}  // namespace pumice
