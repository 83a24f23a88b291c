#include "plan/kernels/fft_conv.h"

#include <cmath>
#include <numbers>

#include "ops/fft_conv.h"

namespace pumice::plan {
namespace {

Tensor twiddle_tree(std::int64_t points) {
  std::vector<double> angles(points);
  std::vector<float> parts(2 * points);
  for (std::int64_t split = 1; split < points; ++split) {
    // The square root of i, or of the parent's t or -t.
    angles[split] =
        (split == 1 ? std::numbers::pi / 2 : angles[split / 2] + (split % 2 == 1 ? std::numbers::pi : 0)) / 2;
    parts[2 * split] = static_cast<float>(std::cos(angles[split]));
    parts[2 * split + 1] = static_cast<float>(std::sin(angles[split]));
  }
  return Tensor({points, 2}, parts);
}

}  // namespace

std::int64_t FftConv::points_for(const Node& node) {
  const std::int64_t size =
      ops::fft_conv_size(node.input(0).dim(-1), node.input(1).dim(1), node.attributes().integer("lookahead"));
  return std::max<std::int64_t>(size / 2, 16);
}

KernelCost FftConv::cost() const {
  const auto points = static_cast<double>(twiddles.size(0));
  return {"fft_conv1d " + sizes_of({x.size(0), x.size(1), filters.size(1)}),
          5 * points * std::log2(points) * static_cast<double>(2 * x.size(0) + filters.size(0))};
}

std::vector<View> FftConv::lower(Lowering& lowering, const Node& node) {
  const View x = lowering.rows(lowering[node.input(0)]), filters = lowering.rows(lowering[node.input(1)]);
  const View result = lowering.result(node);
  const Tensor twiddles = twiddle_tree(points_for(node));
  lowering.emit(FftConv{x, filters, lowering.rows(result), lowering.constant(ir::literal(twiddles), twiddles.shape()),
                        node.attributes().integer("lookahead")});
  return {result};
}

}  // namespace pumice::plan
