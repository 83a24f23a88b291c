// Steps follow each other. Within one, a task makes every gate of some hidden units of one sequence.

#include "backends/cpu/operators.h"

namespace pumice::cpu {
namespace {

class RecurrenceOperator final : public Operator {
 public:
  explicit RecurrenceOperator(const plan::Recurrence& kernel)
      : kernel_(kernel), width_(kernel.weight.size(1)), sums_(scratch.reserve<float>(4 * most_units)) {
    for (Index unit = 0; unit < most_units; ++unit) row_offsets_[unit] = unit * width_;
  }

  void run(const Context& context) const override {
    const Index steps = kernel_.out.size(0), batch = kernel_.out.size(1), state_size = kernel_.out.size(2);
    const Index gate_count = kernel_.weight.size(0), across = ceil_div(width_, most_units);
    const auto* lengths = context.at(kernel_.lengths).as<std::int32_t>();
    const float* states = context.at(kernel_.start).as<float>();
    for (Index done = 0; done < steps; ++done) {
      const Index t = kernel_.reverse ? steps - 1 - done : done;
      const float* gates = context.at(kernel_.gates).as<float>() + t * batch * gate_count;
      float* next = context.at(kernel_.out).as<float>() + t * batch * state_size;
      context.each_item(batch * across, gate_count * most_units / 4, [&](Index item, std::byte* memory) {
        const Index row = item / across, first = item % across * most_units;
        const Units units{std::min(most_units, width_ - first), gates + row * gate_count + first,
                          states + row * state_size + first, next + row * state_size + first, sums_.in(memory)};
        if (lengths != nullptr && t >= lengths[row]) {
          for (Index part = 0; part < state_size; part += width_) {
            std::copy_n(units.state + part, units.count, units.next + part);
          }
          return;
        }
        sum_hidden_share(context, states + row * state_size, first, units);
        kernel_.is_lstm() ? step_lstm(context.simd, units) : step_gru(context.simd, units);
      });
      states = next;
    }
  }

 private:
  static constexpr Index most_units = 64;

  /// Each pointer is to the first unit. Gates and parts of a state are `width_` apart, and those of `sums` `count`.
  struct Units {
    Index count;
    const float *from_input, *state;
    float *next, *sums;
  };

  /// sums = weight hidden + bias
  void sum_hidden_share(const Context& context, const float* hidden, Index first, const Units& units) const {
    const float *weight = context.at(kernel_.weight).as<float>(), *bias = context.at(kernel_.bias).as<float>();
    float* sums = units.sums;
    for (Index row = first; row < kernel_.weight.size(0); row += width_, sums += units.count) {
      context.simd.dot_rows({weight + row * width_, DType::f32, row_offsets_.data(), units.count, width_}, hidden,
                            sums);
      context.simd.binary(ir::Op::add, sums, bias + row, sums, units.count);
    }
  }

  const float* activated_gate(const Simd& simd, const Units& units, Index gate, ir::Op activation) const {
    float* sums = units.sums + gate * units.count;
    simd.binary(ir::Op::add, sums, units.from_input + gate * width_, sums, units.count);
    simd.unary(activation, 0, sums, sums, units.count);
    return sums;
  }

  void step_lstm(const Simd& simd, const Units& units) const {
    const float* input = activated_gate(simd, units, 0, ir::Op::sigmoid);
    const float* forget = activated_gate(simd, units, 1, ir::Op::sigmoid);
    const float* candidate = activated_gate(simd, units, 2, ir::Op::tanh);
    float* cell = units.next + width_;
    for (Index i = 0; i < units.count; ++i) cell[i] = forget[i] * units.state[width_ + i] + input[i] * candidate[i];
    simd.unary(ir::Op::tanh, 0, cell, units.next, units.count);
    simd.binary(ir::Op::multiply, units.next, activated_gate(simd, units, 3, ir::Op::sigmoid), units.next, units.count);
  }

  void step_gru(const Simd& simd, const Units& units) const {
    float* share = units.sums + 2 * units.count;
    simd.binary(ir::Op::multiply, share, activated_gate(simd, units, 0, ir::Op::sigmoid), share, units.count);
    const float* update = activated_gate(simd, units, 1, ir::Op::sigmoid);
    const float* candidate = activated_gate(simd, units, 2, ir::Op::tanh);
    for (Index i = 0; i < units.count; ++i) units.next[i] = candidate[i] + update[i] * (units.state[i] - candidate[i]);
  }

  const plan::Recurrence& kernel_;
  Index width_;
  Slot<float> sums_;
  std::array<Index, most_units> row_offsets_{};
};

}  // namespace

OperatorPtr make_operator(const plan::Recurrence& kernel, const Setup& /*setup*/) {
  return std::make_unique<RecurrenceOperator>(kernel);
}

}  // namespace pumice::cpu
