#include <limits>

#include "backends/cpu/operators.h"

namespace pumice::cpu {
namespace {

class CrossEntropyBackwardOperator final : public Operator {
 public:
  explicit CrossEntropyBackwardOperator(const plan::CrossEntropyBackward& kernel)
      : kernel_(kernel),
        classes_(kernel.logits.size(1)),
        stage_(scratch.reserve<float>(classes_)),
        targets_(scratch.reserve<float>(is_float(kernel.targets.dtype) ? classes_ : 0)) {}

  void run(const Context& context) const override {
    context.each_item(kernel_.logits.size(0), 2 * classes_ + 32, [&](Index row, std::byte* memory) {
      produce_floats(context.simd, context.at(kernel_.out) + row * kernel_.out.stride(0), classes_, stage_.in(memory),
                     [&](float* out) { compute_row(context, row, out, memory); });
    });
  }

 private:
  void compute_row(const Context& context, Index row, float* out, std::byte* memory) const {
    const Simd& simd = context.simd;
    const Pointer targets = context.at(kernel_.targets);
    const bool is_dense = is_float(targets.dtype);
    const Index label = is_dense ? 0 : targets.as<const std::int32_t>()[row];
    const bool is_ignored = !is_dense && label == kernel_.ignore_index;
    if (is_ignored || label < 0 || label >= classes_) {
      std::fill_n(out, classes_, is_ignored ? 0 : std::numeric_limits<float>::quiet_NaN());
      return;
    }

    const float* x = floats_at(simd, context.at(kernel_.logits) + row * kernel_.logits.stride(0), classes_, out);
    const float sum = simd.exp_sum(x, simd.fold(ir::Op::maximum, x, classes_), out, classes_);
    const float dy = context.at(kernel_.dy).as<const float>()[row];
    const float spread = -dy * kernel_.smoothing / static_cast<float>(classes_), kept = -dy * (1 - kernel_.smoothing);
    simd.finish({.rows = 1, .columns = classes_, .sums = out, .scale = dy / sum, .row_bias = &spread, .out = out});
    if (is_dense) {
      const float* t = floats_at(simd, targets + row * classes_, classes_, targets_.in(memory));
      simd.finish({.rows = 1, .columns = classes_, .sums = t, .scale = kept, .residual = out, .out = out});
    } else {
      out[label] += kept;
    }
  }

  const plan::CrossEntropyBackward& kernel_;
  Index classes_;
  Slot<float> stage_, targets_;
};

}  // namespace

OperatorPtr make_operator(const plan::CrossEntropyBackward& kernel, const Setup& /*setup*/) {
  return std::make_unique<CrossEntropyBackwardOperator>(kernel);
}

}  // namespace pumice::cpu
