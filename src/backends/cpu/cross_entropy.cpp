// With m a row's largest logit, d = logits - m and s the smoothing, the loss is
//   log(sum exp d) + (1 - s) (m (1 - sum t) - sum t d) - s mean(d),
// in which no two large numbers are subtracted.

#include <cmath>
#include <limits>

#include "backends/cpu/operators.h"
#include "ops/cross_entropy.h"

namespace pumice::cpu {
namespace {

class CrossEntropyOperator final : public Operator {
 public:
  explicit CrossEntropyOperator(const plan::CrossEntropy& kernel)
      : kernel_(kernel),
        rows_(kernel.logits.size(0)),
        classes_(kernel.logits.size(1)),
        logits_(scratch.reserve<float>(chunk)),
        targets_(scratch.reserve<float>(chunk)),
        losses_(scratch.reserve<float>(chunk)) {}

  void run(const Context& context) const override {
    const Operands data = {context.at(kernel_.logits), context.at(kernel_.targets),
                           context.at(kernel_.out).as<float>()};
    if (classes_ <= most_short_classes) {
      const Index height = chunk / classes_ / max_lanes * max_lanes;
      context.each_item(ceil_div(rows_, height), 4 * chunk, [&](Index item, std::byte* memory) {
        short_rows(context.simd, data, item * height, height, memory);
      });
    } else {
      context.each_item(rows_, 2 * classes_, [&](Index row, std::byte* memory) {
        if (!settled_by_class(data, row)) data.out[row] = long_row(context.simd, data, row, memory);
      });
    }
  }

 private:
  /// Logits are read from memory once, a chunk at a time, and the second look at them is in the first-level cache.
  static constexpr Index chunk = 2048;
  static constexpr Index most_short_classes = 32;

  struct Operands {
    Pointer logits, targets;
    float* out;
    bool is_dense() const { return is_float(targets.dtype); }
    Index class_of(Index row) const { return targets.as<const std::int32_t>()[row]; }
  };

  /// Stores the loss of a row that is ignored or has no such class.
  bool settled_by_class(const Operands& data, Index row) const {
    if (data.is_dense()) return false;
    const Index target = data.class_of(row);
    if (target != kernel_.ignore_index && target >= 0 && target < classes_) return false;
    data.out[row] = target == kernel_.ignore_index ? 0 : std::numeric_limits<float>::quiet_NaN();
    return true;
  }

  /// Transposes the rows, so that each lane has one of them.
  void short_rows(const Simd& simd, const Operands& data, Index first, Index height, std::byte* memory) const {
    const Index count = std::min(height, rows_ - first);
    const auto load = [&](const Pointer& from, float* to) {
      const float* values = floats_at(simd, from + first * classes_, count * classes_, losses_.in(memory));
      simd.transpose(values, classes_, count, classes_, to, height);
    };
    float* targets = targets_.in(memory);
    load(data.logits, logits_.in(memory));
    if (data.is_dense()) {
      load(data.targets, targets);
    } else {
      std::fill_n(targets, classes_ * height, 0.0F);
      for (Index r = 0; r < count; ++r)
        targets[std::clamp<Index>(data.class_of(first + r), 0, classes_ - 1) * height + r] = 1;
    }
    simd.entropy_columns(logits_.in(memory), targets, height, classes_, count, kernel_.smoothing, losses_.in(memory));
    std::copy_n(losses_.in(memory), count, data.out + first);
    for (Index r = 0; r < count && !data.is_dense(); ++r) settled_by_class(data, first + r);
  }

  float long_row(const Simd& simd, const Operands& data, Index row, std::byte* memory) const {
    double largest = std::numeric_limits<float>::lowest(), exp_d = 0, t_d = 0, t = 0, d = 0;
    for (Index first = 0; first < classes_; first += chunk) {
      const Index count = std::min(chunk, classes_ - first), at = row * classes_ + first;
      const float* logits = floats_at(simd, data.logits + at, count, logits_.in(memory));
      const float* targets = data.is_dense() ? floats_at(simd, data.targets + at, count, targets_.in(memory)) : nullptr;
      EntropyTerms terms = simd.entropy_terms(logits, targets, count);
      if (const Index target = targets ? -1 : data.class_of(row) - first; target >= 0 && target < count) {
        terms.t = 1;
        terms.t_d = logits[target] - terms.largest;
      }
      // Both sets of sums are moved to the larger of their two maxima.
      const double top = std::max<double>(largest, terms.largest), old_drop = largest - top, drop = terms.largest - top;
      exp_d = first == 0 ? terms.exp_d : exp_d * std::exp(old_drop) + terms.exp_d * std::exp(drop);
      t_d += t * old_drop + terms.t_d + terms.t * drop;
      d += static_cast<double>(first) * old_drop + terms.d + static_cast<double>(count) * drop;
      t += terms.t;
      largest = top;
    }
    const double smoothing = kernel_.smoothing;
    double loss = std::log(exp_d);
    if (smoothing != 1) loss += (1 - smoothing) * (largest * ops::missing_target_mass(t) - t_d);
    if (smoothing != 0) loss -= smoothing * d / static_cast<double>(classes_);
    return static_cast<float>(loss);
  }

  const plan::CrossEntropy& kernel_;
  Index rows_, classes_;
  Slot<float> logits_, targets_, losses_;
};

}  // namespace

OperatorPtr make_operator(const plan::CrossEntropy& kernel, const Setup& /*setup*/) {
  return std::make_unique<CrossEntropyOperator>(kernel);
}

}  // namespace pumice::cpu
