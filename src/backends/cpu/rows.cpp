// Kernels that turn each row into a row of the same length.

#include "backends/cpu/operators.h"

namespace pumice::cpu {
namespace {

/// Calls `transform(context, x, out, count)` on f32 rows. `out` may be x.
template <class Transform>
class RowOperator final : public Operator {
 public:
  RowOperator(const plan::View& x, const plan::View& out, Transform transform)
      : x_(x), out_(out), transform_(transform), stage_(scratch.reserve<float>(x.size(1))) {}

  void run(const Context& context) const override {
    const Block x = {context.at(x_), x_.stride(0)}, out = {context.at(out_), out_.stride(0)};
    const Index count = x_.size(1);
    context.each_item(x_.size(0), count + 32, [&](Index row, std::byte* memory) {
      const float* values = floats_at(context.simd, x.at(row, 0).start, count, stage_.in(memory));
      produce_floats(context.simd, out.at(row, 0).start, count, stage_.in(memory),
                     [&](float* results) { transform_(context, values, results, count); });
    });
  }

 private:
  const plan::View& x_;
  const plan::View& out_;
  Transform transform_;
  Slot<float> stage_;
};

class LayerNormBackwardOperator final : public Operator {
 public:
  explicit LayerNormBackwardOperator(const plan::LayerNormBackward& kernel)
      : kernel_(kernel), x_(scratch.reserve<float>(kernel.x.size(1))), dy_(scratch.reserve<float>(kernel.x.size(1))) {}

  void run(const Context& context) const override {
    const Simd& simd = context.simd;
    const Index count = kernel_.x.size(1);
    const float* gain = context.at(kernel_.gain).as<float>();
    context.each_item(kernel_.x.size(0), 2 * count + 32, [&](Index row, std::byte* memory) {
      const auto row_of = [&](const plan::View& view) { return context.at(view) + row * view.stride(0); };
      const float* x = floats_at(simd, row_of(kernel_.x), count, x_.in(memory));
      const float* dy = floats_at(simd, row_of(kernel_.dy), count, dy_.in(memory));
      produce_floats(simd, row_of(kernel_.dx), count, dy_.in(memory),
                     [&](float* dx) { simd.layer_norm_backward(x, dy, gain, kernel_.epsilon, dx, count); });
    });
  }

 private:
  const plan::LayerNormBackward& kernel_;
  Slot<float> x_, dy_;
};

}  // namespace

void softmax_row(const Simd& simd, const float* x, float* out, Index count) {
  const float sum = simd.exp_sum(x, simd.fold(ir::Op::maximum, x, count), out, count);
  simd.finish({.rows = 1, .columns = count, .sums = out, .scale = 1 / sum, .out = out});
}

OperatorPtr make_operator(const plan::LayerNorm& kernel, const Setup& /*setup*/) {
  const auto transform = [&norm = kernel.norm](const Context& context, const float* x, float* out, Index count) {
    context.simd.layer_norm(x, context.at(norm.gain).as<float>(), context.at(norm.bias).as<float>(), norm.epsilon, out,
                            count);
  };
  return std::make_unique<RowOperator<decltype(transform)>>(kernel.x, kernel.out, transform);
}

OperatorPtr make_operator(const plan::LayerNormBackward& kernel, const Setup& /*setup*/) {
  return std::make_unique<LayerNormBackwardOperator>(kernel);
}

OperatorPtr make_operator(const plan::Softmax& kernel, const Setup& /*setup*/) {
  const auto transform = [](const Context& context, const float* x, float* out, Index count) {
    softmax_row(context.simd, x, out, count);
  };
  return std::make_unique<RowOperator<decltype(transform)>>(kernel.x, kernel.out, transform);
}

}  // namespace pumice::cpu
