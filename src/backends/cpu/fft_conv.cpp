// plan/kernels/fft_conv.h has the method. A signal of 2M reals is also its M real parts and then its M imaginary ones.

#include "backends/cpu/operators.h"

namespace pumice::cpu {
namespace {

/// One level of splits, or of their inverses times 2. Block b has 2 `half` points, and twiddle b.
/// A `fixed_half` lets the compiler put neighbouring blocks in one vector.
template <bool inverse, Index fixed_half = 0>
void butterflies(float* __restrict re, float* __restrict im, const float* __restrict twiddles, Index blocks,
                 Index half = fixed_half) {
  if constexpr (fixed_half > 0) half = fixed_half;
  for (Index block = 0; block < blocks; ++block) {
    const float t_re = twiddles[2 * block], t_im = twiddles[2 * block + 1];
    for (Index i = 0; i < half; ++i) {
      const Index a = 2 * half * block + i, b = a + half;
      const float a_re = re[a], a_im = im[a];
      const float b_re = inverse ? re[b] : t_re * re[b] - t_im * im[b];
      const float b_im = inverse ? im[b] : t_re * im[b] + t_im * re[b];
      const float d_re = a_re - b_re, d_im = a_im - b_im;
      re[a] = a_re + b_re;
      im[a] = a_im + b_im;
      re[b] = inverse ? t_re * d_re + t_im * d_im : d_re;
      im[b] = inverse ? t_re * d_im - t_im * d_re : d_im;
    }
  }
}

template <bool inverse>
void transform_in_place(float* z, Index points, const float* twiddles) {
  for (Index level = 1; level < points; level *= 2) {
    const Index half = inverse ? level : points / (2 * level), blocks = points / (2 * half);
    const auto run = half == 1   ? butterflies<inverse, 1>
                     : half == 2 ? butterflies<inverse, 2>
                     : half == 4 ? butterflies<inverse, 4>
                     : half == 8 ? butterflies<inverse, 8>
                                 : butterflies<inverse>;
    run(z, z + points, twiddles + 2 * blocks, blocks, half);
  }
}

class FftConvOperator final : public Operator {
 public:
  explicit FftConvOperator(const plan::FftConv& kernel)
      : kernel_(kernel),
        points_(kernel.twiddles.size(0)),
        spectra_(shared.reserve<float>(kernel.filters.size(0) * 2 * points_)),
        signal_(scratch.reserve<float>(2 * points_)) {}

  void run(const Context& context) const override {
    context.each_item(kernel_.filters.size(0), 16 * points_,
                      [&](Index channel, std::byte*) { transform_filter(context, channel); });
    context.each_item(kernel_.x.size(0), 32 * points_,
                      [&](Index row, std::byte* memory) { convolve(context, row, signal_.in(memory)); });
  }

 private:
  float* spectrum_of(const Context& context, Index channel) const {
    return spectra_.in(context.shared) + channel * 2 * points_;
  }

  /// Then zeros.
  void load_row(const Context& context, const plan::View& view, Index row, float* z) const {
    load_block(context.simd, {context.at(view) + row * view.stride(0)}, 1, view.size(1), z, view.size(1));
    std::fill(z + view.size(1), z + 2 * points_, 0.0F);
  }

  /// It takes in the inverse's factor of 1 / M.
  void transform_filter(const Context& context, Index channel) const {
    float* z = spectrum_of(context, channel);
    load_row(context, kernel_.filters, channel, z);
    const float scale = 1 / static_cast<float>(points_);
    for (Index j = 0; j < 2 * points_; ++j) z[j] *= j < kernel_.lookahead ? -scale : scale;
    std::rotate(z, z + kernel_.lookahead, z + 2 * points_);
    transform_in_place<false>(z, points_, context.at(kernel_.twiddles).as<float>());
  }

  void convolve(const Context& context, Index row, float* z) const {
    const float *twiddles = context.at(kernel_.twiddles).as<float>(),
                *filter = spectrum_of(context, row % kernel_.filters.size(0));
    load_row(context, kernel_.x, row, z);
    transform_in_place<false>(z, points_, twiddles);
    for (Index k = 0; k < points_; ++k) {
      const float re = z[k], im = z[points_ + k];
      z[k] = re * filter[k] - im * filter[points_ + k];
      z[points_ + k] = re * filter[points_ + k] + im * filter[k];
    }
    transform_in_place<true>(z, points_, twiddles);
    const plan::View& out = kernel_.out;
    store_block(context.simd, z, out.size(1), 1, out.size(1), {context.at(out) + row * out.stride(0)});
  }

  const plan::FftConv& kernel_;
  Index points_;
  Slot<float> spectra_, signal_;
};

}  // namespace

OperatorPtr make_operator(const plan::FftConv& kernel, const Setup& /*setup*/) {
  return std::make_unique<FftConvOperator>(kernel);
}

}  // namespace pumice::cpu
