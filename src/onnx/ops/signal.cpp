// Fourier transforms and their windows. A last axis of 1 holds real numbers, and one of 2 complex ones.

#include <pumice/signal_ops.h>

#include <cmath>
#include <numbers>

#include "onnx/ops/window.h"

namespace pumice::onnx {
namespace {

std::int64_t known_length(Call& call, int index, const char* what) {
  const Integers list = call.known_integers(index);
  PUMICE_CHECK(list.size() == 1, "{} must be one number", what);
  return checked_count(list[0], 1, what);
}

void check_real_or_complex(const Value& x) {
  require_rank(x, 2, "the input");
  PUMICE_CHECK(x.dim(-1) == 1 || x.dim(-1) == 2, "the last axis of {} must be 1 or 2", to_string(x.shape()));
}

Value as_complex(const Value& x) { return pad_axis(x, x.rank() - 1, 0, 2 - x.dim(-1)); }

/// Along the axis before the last.
Value forward_transform(const Value& x, bool onesided) {
  if (!onesided) return fft(as_complex(x));
  PUMICE_CHECK(x.dim(-1) == 1, "a one-sided transform needs a real input");
  return rfft(squeeze(x, -1));
}

Values convert_dft(Call& call) {
  const Value input = float_input(call, 0);
  check_real_or_complex(input);
  const Integers axes =
      call.has_input(2) ? call.known_integers(2) : Integers{call.integer("axis", call.opset() < 20 ? 1 : -2)};
  const int last = input.rank() - 2;
  PUMICE_CHECK(axes.size() == 1 && from_front(axes[0], input.rank()) <= last, "it takes one axis, and not the last");
  const int axis = from_front(axes[0], input.rank());
  const bool inverse = call.flag("inverse"), onesided = call.flag("onesided"), gives_real = inverse && onesided;
  const std::int64_t given = input.dim(axis);
  const std::int64_t length = call.has_input(1) ? known_length(call, 1, "dft_length")
                              : gives_real      ? 2 * (given - 1)
                                                : given;
  const Value x = pad_axis(move_axis(input, axis, last), last, 0, (gives_real ? length / 2 + 1 : length) - given);
  const Value y = gives_real ? unsqueeze(irfft(as_complex(x), length), -1)
                  : inverse  ? ifft(as_complex(x))
                             : forward_transform(x, onesided);
  return {move_axis(y, last, axis)};
}

Values convert_stft(Call& call) {
  const Value input = float_input(call, 0), window = call.optional_input(2);
  // PyTorch's export leaves out the last axis of a real signal.
  const Value signal = input.rank() == 2 ? unsqueeze(input, 2) : input;
  check_real_or_complex(signal);
  PUMICE_CHECK(signal.rank() == 3, "the signal must have 3 axes, but it is {}", to_string(signal.shape()));
  PUMICE_CHECK(window || call.has_input(3), "it needs a window or a frame length");
  const std::int64_t frame = call.has_input(3) ? known_length(call, 3, "frame_length") : window.type().elements();
  Value frames = unfold(signal, 1, frame, known_length(call, 1, "frame_step"));
  if (window) {
    PUMICE_CHECK(window.shape() == Shape{frame}, "a window of {} does not fit a frame of {}", to_string(window.shape()),
                 frame);
    frames = frames * window;
  }
  return {forward_transform(transpose(frames, 2, 3), call.flag("onesided", true))};
}

/// w[n] = a - b cos(2 pi n / N) + c cos(4 pi n / N)
Values cosine_window(Call& call, double a, double b, double c) {
  std::vector<float> window(table_size({known_length(call, 0, "the size")}));
  const auto period = static_cast<double>(window.size()) - (call.flag("periodic", true) ? 0 : 1);
  for (std::size_t n = 0; n < window.size(); ++n) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(n) / period;
    window[n] = static_cast<float>(a - b * std::cos(angle) + c * std::cos(2 * angle));
  }
  const ElementType type = require_element_type(call.integer("output_datatype", 1), "the result");
  return call.returning({{converted({call.constant(Tensor({std::ssize(window)}, window))}, type), type}});
}

Values convert_hann_window(Call& call) { return cosine_window(call, 0.5, 0.5, 0); }
Values convert_hamming_window(Call& call) { return cosine_window(call, 25.0 / 46, 21.0 / 46, 0); }
Values convert_blackman_window(Call& call) { return cosine_window(call, 0.42, 0.5, 0.08); }

}  // namespace

Converters signal_converters() {
  return {{"BlackmanWindow", convert_blackman_window},
          {"DFT", convert_dft},
          {"HammingWindow", convert_hamming_window},
          {"HannWindow", convert_hann_window},
          {"STFT", convert_stft}};
}

}  // namespace pumice::onnx
