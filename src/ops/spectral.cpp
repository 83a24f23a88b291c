// The public ops that rest on the Fourier transform.

#include <pumice/signal_ops.h>

#include "ops/fft_conv.h"
#include "ops/fourier.h"
#include "ops/rules.h"

namespace pumice::ops {
namespace {

void check_signal(const char* op, const Value& x, int rank) {
  check_float(op, "x", x);
  check_min_rank(op, "x", x, rank);
  check_option(op, "the length of x", x.dim(-1), 1);
}

Complex complex_parts(const char* op, const Value& x) {
  check_signal(op, x, 2);
  PUMICE_CHECK(x.dim(-1) == 2, "{}: x must be complex, [..., N, 2], but is {}", op, describe(x));
  check_option(op, "the length of x", x.dim(-2), 1);
  const Values parts = split(as_f32(x), {1, 1}, -1);
  return {squeeze(parts[0], -1), squeeze(parts[1], -1)};
}

Value complex_tensor(const Complex& z, DType dtype) {
  return cast(concat({unsqueeze(z.re, -1), unsqueeze(z.im, -1)}, -1), dtype);
}

TensorType fft_conv_type(const Values& inputs, const Attributes& attributes) {
  check_operand_count("fft_conv1d", inputs, 2, 2);
  const Value &x = inputs[0], &filters = inputs[1];
  check_signal("fft_conv1d", x, 2);
  check_rank("fft_conv1d", "filters", filters, 2, "[C, K]");
  check_type("fft_conv1d", "filters", filters, {x.dtype(), {x.dim(-2), filters.dim(1)}});
  const std::int64_t lookahead = attributes.integer("lookahead");
  PUMICE_CHECK(lookahead >= 0 && lookahead < filters.dim(1), "fft_conv1d: a lookahead of {} is outside filters {}",
               lookahead, describe(filters));
  return x.type();
}

Values decompose_fft_conv(const Values& inputs, const Attributes& attributes, const Types& results) {
  const ir::KeepF32 keep(inputs[0].graph());
  const std::int64_t length = inputs[0].dim(-1), lookahead = attributes.integer("lookahead");
  const std::int64_t size = fft_conv_size(length, inputs[1].dim(1), lookahead);
  const auto spectrum = [&](const Value& x) { return dft({pad(as_f32(x), {0}, {size - x.dim(-1)})}); };
  const Value circular = inverse_dft(complex_product(spectrum(inputs[0]), spectrum(inputs[1]))).re;
  return {cast(crop(circular, -1, lookahead, length), results[0].dtype)};
}

constexpr ir::OpDef fft_conv_op{ir::Op::other, "fft_conv1d", check_by<fft_conv_type>, decompose_fft_conv,
                                ir::Half::always};

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value fft(const Value& x) {
  const ops::Complex bins = ops::dft(ops::complex_parts("fft", x));
  return ops::complex_tensor(bins, x.dtype());
}

Value ifft(const Value& x) {
  const ops::Complex samples = ops::inverse_dft(ops::complex_parts("ifft", x));
  return ops::complex_tensor(samples, x.dtype());
}

Value rfft(const Value& x) {
  ops::check_signal("rfft", x, 1);
  const ops::Complex bins = ops::dft({ops::as_f32(x)});
  const std::int64_t kept = x.dim(-1) / 2 + 1;
  return ops::complex_tensor({crop(bins.re, -1, 0, kept), crop(bins.im, -1, 0, kept)}, x.dtype());
}

Value irfft(const Value& x, std::int64_t length) {
  const ops::Complex half = ops::complex_parts("irfft", x);
  ops::check_option("irfft", "the length", length, 1);
  PUMICE_CHECK(x.dim(-2) == length / 2 + 1, "irfft: a length of {} needs {} bins, but x is {}", length, length / 2 + 1,
               ops::describe(x));
  const auto mirrored = [&](const Value& part) { return slice(part, -1, (length - 1) / 2, 0, -1); };
  const ops::Complex whole{concat({half.re, mirrored(half.re)}, -1), concat({half.im, -mirrored(half.im)}, -1)};
  return cast(ops::inverse_dft(whole).re, x.dtype());
}

Value stft(const Value& x, std::int64_t frame, const StftOptions& options) {
  ops::check_signal("stft", x, 1);
  ops::check_option("stft", "the frame", frame, 1);
  const std::int64_t hop = options.hop == 0 ? frame / 4 : options.hop, margin = options.center ? frame / 2 : 0;
  ops::check_option("stft", "the hop", hop, 1);
  const bool can_pad = options.pad_mode != PadMode::reflect || margin < x.dim(-1);
  PUMICE_CHECK(can_pad && frame <= x.dim(-1) + 2 * margin, "stft: {} is too short for a frame of {}", ops::describe(x),
               frame);
  const ir::KeepF32 keep(x.graph());
  Value frames = unfold(pad(ops::as_f32(x), {margin}, {margin}, {options.pad_mode}), -1, frame, hop);
  if (const Value& window = options.window) {
    ops::check_same_dtype("stft", x, window);
    PUMICE_CHECK(window.rank() == 1 && window.dim(0) <= frame, "stft: the window, {}, must be a vector of at most {}",
                 ops::describe(window), frame);
    const std::int64_t spare = frame - window.dim(0);
    frames = frames * pad(ops::as_f32(window), {spare / 2}, {spare - spare / 2});
  }
  return cast(transpose(rfft(frames), -3, -2), x.dtype());
}

Value fft_conv1d(const Value& x, const Value& filters, std::int64_t lookahead) {
  const TensorType result = ops::fft_conv_type({x, filters}, Attributes().set_integer("lookahead", lookahead));
  // Taps further than this from the present never meet a sample.
  const std::int64_t reach = x.dim(-1) - 1, ahead = std::min(lookahead, reach);
  return ops::emit(ops::fft_conv_op, {x, slice(filters, 1, lookahead - ahead, lookahead + reach + 1)},
                   Attributes().set_integer("lookahead", ahead), result);
}

}  // namespace pumice
