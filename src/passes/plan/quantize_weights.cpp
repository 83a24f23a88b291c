#include <algorithm>
#include <bit>
#include <cmath>

#include "core/convert.h"
#include "passes/plan/passes.h"
#include "plan/kernels/matmul.h"

namespace pumice::passes {
namespace {

using plan::View;

/// The magnitude's bits order as the magnitudes do, with NaN above all, and unlike floats they vectorise.
std::int32_t magnitude_bits(float x) { return std::bit_cast<std::int32_t>(x) & 0x7FFFFFFF; }

/// The size of one integer step of a row, whose length is even; NaN if any weight is not finite.
float scale_of(const std::vector<float>& row, int pair_limit) {
  std::int32_t largest = 0, largest_pair = 0;
  for (std::size_t k = 0; k < row.size(); k += 2) {
    largest = std::max(largest, std::max(magnitude_bits(row[k]), magnitude_bits(row[k + 1])));
    largest_pair = std::max(largest_pair, magnitude_bits(row[k] + row[k + 1]));
  }
  if (largest >= magnitude_bits(INFINITY)) return NAN;
  // Rounding adds at most 1 to a pair.
  return std::max({std::bit_cast<float>(largest) / 127,
                   std::bit_cast<float>(largest_pair) / static_cast<float>(pair_limit - 1), 1e-30F});
}

/// One constant matrix, as bytes and a scale for each row. Whichever is loaded first works out the scales for both.
class QuantizedMatrix {
 public:
  QuantizedMatrix(ir::ConstantPtr source, View b, int pair_limit)
      : source_(std::move(source)), b_(std::move(b)), pair_limit_(pair_limit) {}

  Tensor bytes() {
    const std::int64_t depth = b_.size(2);
    Tensor result(DType::i8, {b_.size(1), depth}), scales(DType::f32, {b_.size(1)});
    const Tensor stored = source_->load();
    std::vector<float> row(depth + depth % 2);
    for (std::int64_t n = 0; n < b_.size(1); ++n) {
      const std::size_t start = (b_.offset + n * b_.stride(1)) * size_of(b_.dtype);
      convert(static_cast<const std::byte*>(stored.data()) + start, b_.dtype, row.data(), DType::f32, depth);
      const float scale = scales.mutable_values<float>()[n] = scale_of(row, pair_limit_);
      if (std::isnan(scale)) continue;
      // A sum with 1.5 * 2^23 has the nearest integer in its low bits.
      std::transform(
          row.begin(), row.begin() + depth, &result.mutable_values<std::int8_t>()[n * depth],
          [scale](float x) { return static_cast<std::int8_t>(std::bit_cast<std::int32_t>(x / scale + 0x1.8p23F)); });
    }
    scales_ = scales;
    return result;
  }

  Tensor scales() {
    if (scales_.elements() == 0) bytes();
    return scales_;
  }

 private:
  ir::ConstantPtr source_;
  View b_;
  int pair_limit_;
  Tensor scales_;
};

bool is_one_matrix(const View& b) {
  return std::ranges::all_of(b.axes[0], [](plan::Dim dim) { return dim.size == 1 || dim.stride == 0; });
}

plan::Matmul quantized(plan::Builder& builder, plan::Matmul kernel) {
  const View b = kernel.b;
  const int pair_limit = builder.target().int8_pair_limit;
  const ir::ConstantPtr source = builder.storage_of(b).constant;
  const auto matrix = std::make_shared<QuantizedMatrix>(source, b, pair_limit);
  const TensorType bytes{DType::i8, {b.size(1), b.size(2)}}, scales{DType::f32, {b.size(1)}};
  const std::string key = fmt::format("{} as i8 within {}", plan::packing_key(*source, b), pair_limit);
  const auto derived = [&](const char* suffix, const TensorType& type, std::function<Tensor()> load) {
    return builder.constant(std::make_shared<ir::Constant>(ir::Constant{key + suffix, type, std::move(load)}),
                            type.shape);
  };
  kernel.b = derived("", bytes, [matrix] { return matrix->bytes(); });
  kernel.b.axes.insert(kernel.b.axes.begin(), b.axes[0]);
  kernel.b_scales = derived(" scales", scales, [matrix] { return matrix->scales(); });
  return kernel;
}

}  // namespace

void quantize_weights(plan::Plan& plan, const plan::Target& target) {
  plan::Builder builder(plan, target);
  for (plan::Kernel& kernel : plan.kernels) {
    const auto* matmul = kernel.as<plan::Matmul>();
    if (matmul == nullptr || builder.storage_of(matmul->b).constant == nullptr) continue;
    if (is_one_matrix(matmul->b) && target.wants_int8(*matmul)) kernel = quantized(builder, *matmul);
  }
}

}  // namespace pumice::passes
