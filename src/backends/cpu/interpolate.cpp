// A task works out the taps of a stretch of results once, and applies them to several rows.

#include "backends/cpu/operators.h"
#include "ops/interpolation_taps.h"

namespace pumice::cpu {
namespace {

class InterpolateOperator final : public Operator {
 public:
  explicit InterpolateOperator(const plan::Interpolate& kernel)
      : kernel_(kernel),
        in_(kernel.x.size(1)),
        out_(kernel.out.size(1)),
        stretch_(std::clamp<Index>(most_results * out_ / in_, 1, std::min(out_, most_results))),
        left_(scratch.reserve<std::int32_t>(stretch_)),
        weights_(scratch.reserve<float>(stretch_)),
        samples_(scratch.reserve<float>(kernel.x.dtype == DType::f32 ? 0 : std::min(in_, most_samples))),
        results_(scratch.reserve<float>(stretch_)) {}

  void run(const Context& context) const override {
    const Simd& simd = context.simd;
    const Block x = {context.at(kernel_.x), kernel_.x.stride(0)},
                out = {context.at(kernel_.out), kernel_.out.stride(0)};
    const Index rows = kernel_.x.size(0), along = ceil_div(out_, stretch_);
    const Index height = std::min(rows, 16 * most_results / stretch_);
    context.each_item(ceil_div(rows, height) * along, height * stretch_, [&](Index item, std::byte* memory) {
      const Index first = item % along * stretch_, count = std::min(stretch_, out_ - first);
      std::int32_t* left = left_.in(memory);
      find_taps(first, count, left, weights_.in(memory));
      const std::int32_t origin = left[0];
      for (Index j = 0; j < count; ++j) left[j] -= origin;
      const Index size = std::min(in_ - origin, left[count - 1] + max_lanes + 1);
      for (Index row = item / along * height; row < std::min(rows, (item / along + 1) * height); ++row) {
        const float* samples = floats_at(simd, x.at(row, origin).start, size, samples_.in(memory));
        produce_floats(simd, out.at(row, first).start, count, results_.in(memory),
                       [&](float* to) { simd.interpolate(samples, size, left, weights_.in(memory), to, count); });
      }
    });
  }

 private:
  static constexpr Index most_results = 2048;
  /// A stretch reads about `most_results` samples; twice that with aligned corners. Near 2^31, positions that are
  /// worked out in f32 stray by some hundreds more.
  static constexpr Index most_samples = 4 * most_results;

  void find_taps(Index first, Index count, std::int32_t* left, float* weights) const {
    const Index gaps = std::max<Index>(out_ - 1, 1);
    switch (kernel_.mapping) {
      case ir::Mapping::linear_aligned: return exact_taps(first * (in_ - 1), in_ - 1, gaps, count, left, weights);
      case ir::Mapping::linear_half_pixel:
        return exact_taps((2 * first + 1) * in_ - out_, 2 * in_, 2 * out_, count, left, weights);
      case ir::Mapping::nearest_aligned:
        exact_taps(2 * first * (in_ - 1) + gaps, 2 * (in_ - 1), 2 * gaps, count, left, weights);
        break;
      default:
        for (Index j = 0; j < count; ++j) {
          left[j] = static_cast<std::int32_t>(ops::interpolation_tap(kernel_.mapping, in_, out_, first + j).first);
        }
    }
    std::fill_n(weights, count, 0.0F);
  }

  /// For positions (start + j step) / denominator, which are counted in whole samples and a remainder.
  void exact_taps(Index start, Index step, Index denominator, Index count, std::int32_t* left, float* weights) const {
    Index whole = floor_div(start, denominator), remainder = start - whole * denominator;
    const Index whole_step = step / denominator, remainder_step = step % denominator;
    const double inverse = 1 / static_cast<double>(denominator);
    for (Index j = 0; j < count; ++j) {
      const bool between = whole >= 0 && whole < in_ - 1;
      left[j] = static_cast<std::int32_t>(std::clamp<Index>(whole, 0, in_ - 1));
      weights[j] = between ? static_cast<float>(static_cast<double>(remainder) * inverse) : 0;
      remainder += remainder_step;
      const bool carry = remainder >= denominator;
      whole += whole_step + (carry ? 1 : 0);
      remainder -= carry ? denominator : 0;
    }
  }

  const plan::Interpolate& kernel_;
  Index in_, out_, stretch_;
  Slot<std::int32_t> left_;
  Slot<float> weights_, samples_, results_;
};

}  // namespace

OperatorPtr make_operator(const plan::Interpolate& kernel, const Setup& /*setup*/) {
  return std::make_unique<InterpolateOperator>(kernel);
}

}  // namespace pumice::cpu
