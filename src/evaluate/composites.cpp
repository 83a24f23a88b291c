// The composites whose decompositions differ from a fused kernel: in how far a NaN spreads, or in their rounding.

#include <algorithm>
#include <cmath>
#include <limits>

#include "evaluate/loops.h"
#include "ops/cross_entropy.h"
#include "ops/interpolation_taps.h"

namespace pumice::loops {
namespace {

/// logsumexp(row) - sum(target row), where the target of class c is `target(c)` before smoothing.
template <class Target>
double row_cross_entropy(const float* row, std::int64_t classes, double smoothing, Target target) {
  const double peak = *std::max_element(row, row + classes);
  double exponentials = 0, weighted = 0, mass = 0;
  for (std::int64_t c = 0; c < classes; ++c) {
    const double weight = target(c) * (1 - smoothing) + smoothing / static_cast<double>(classes);
    exponentials += std::exp(row[c] - peak);
    if (weight != 0) weighted += weight * (row[c] - peak);
    mass += target(c);
  }
  return std::log(exponentials) - weighted + peak * ops::missing_target_mass(mass) * (1 - smoothing);
}

}  // namespace

Tensor interpolate1d(const Call& call) {
  const Elements<float> x(call.inputs[0]);
  const auto mapping = static_cast<ir::Mapping>(call.attributes.integer("mapping"));
  const std::int64_t in = call.inputs[0].shape().back(), out = call.result.shape.back();
  return tabulate<float>(call.result, [&](std::int64_t i) -> double {
    const auto [first, fraction] = ops::interpolation_tap(mapping, in, out, i % out);
    const float* pair = x.data() + i / out * in + first;
    return fraction == 0 ? pair[0] : pair[0] * (1 - fraction) + pair[1] * fraction;
  });
}

Tensor softmax_cross_entropy(const Call& call) {
  const Elements<float> logits(call.inputs[0]);
  const std::int64_t classes = call.inputs[0].shape()[1];
  const double smoothing = call.attributes.real("smoothing");
  if (is_float(call.inputs[1].dtype())) {
    const Elements<float> targets(call.inputs[1]);
    return tabulate<float>(call.result, [&](std::int64_t row) {
      return row_cross_entropy(logits.data() + row * classes, classes, smoothing,
                               [&](std::int64_t c) { return targets[row * classes + c]; });
    });
  }
  const Elements<std::int32_t> labels(call.inputs[1]);
  const std::int64_t ignore_index = call.attributes.integer("ignore_index");
  return tabulate<float>(call.result, [&](std::int64_t row) {
    const std::int64_t label = labels[row];
    if (label == ignore_index) return 0.0;
    if (label < 0 || label >= classes) return std::numeric_limits<double>::quiet_NaN();
    return row_cross_entropy(logits.data() + row * classes, classes, smoothing,
                             [&](std::int64_t c) { return c == label ? 1.0 : 0.0; });
  });
}

}  // namespace pumice::loops
