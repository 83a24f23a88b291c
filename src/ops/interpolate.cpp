#include <algorithm>

#include "core/arithmetic.h"
#include "ops/interpolation_taps.h"
#include "ops/rules.h"

namespace pumice::ops {
namespace {

/// The largest [L_in, L_out] matrix, in elements, that is multiplied whole.
constexpr std::int64_t dense_interpolation_limit = 1 << 16;
/// The outputs of a band. It reads at most twice as many samples, so the weights take at most 16 floats an output.
constexpr std::int64_t interpolation_band = 8;

struct Resampling {
  ir::Mapping mapping;
  std::int64_t in, out;

  InterpolationTap tap(std::int64_t j) const { return interpolation_tap(mapping, in, out, j); }
  std::int64_t bands() const { return ceil_div(out, interpolation_band); }
  std::int64_t band_end(std::int64_t band) const { return std::min(out, (band + 1) * interpolation_band); }
};

/// Writes a tap's weights down a column of a matrix whose rows are `stride` apart.
void write_tap_weights(const InterpolationTap& tap, float* first, std::int64_t stride) {
  first[0] = static_cast<float>(1 - tap.fraction);
  if (tap.fraction > 0) first[stride] = static_cast<float>(tap.fraction);
}

Tensor dense_interpolation_weights(const Resampling& resampling) {
  Tensor weights(DType::f32, {resampling.in, resampling.out});
  float* matrix = weights.mutable_values<float>().data();
  for (std::int64_t j = 0; j < resampling.out; ++j) {
    const InterpolationTap tap = resampling.tap(j);
    write_tap_weights(tap, matrix + tap.first * resampling.out + j, resampling.out);
  }
  return weights;
}

/// The samples that a band reads, in increasing order.
void find_band_samples(const Resampling& resampling, std::int64_t band, Integers& samples) {
  samples.clear();
  for (std::int64_t j = band * interpolation_band; j < resampling.band_end(band); ++j) {
    const InterpolationTap tap = resampling.tap(j);
    if (samples.empty() || samples.back() < tap.first) samples.push_back(tap.first);
    if (tap.fraction > 0 && samples.back() == tap.first) samples.push_back(tap.first + 1);
  }
}

struct InterpolationBands {
  Tensor samples;  ///< i32 [bands, width]. A band that reads fewer repeats its last.
  Tensor weights;  ///< f32 [bands, width, interpolation_band]
};

InterpolationBands interpolation_bands(const Resampling& resampling) {
  Integers samples;
  std::int64_t width = 0;
  for (std::int64_t band = 0; band < resampling.bands(); ++band) {
    find_band_samples(resampling, band, samples);
    width = std::max<std::int64_t>(width, std::ssize(samples));
  }
  InterpolationBands result{Tensor(DType::i32, {resampling.bands(), width}),
                            Tensor(DType::f32, {resampling.bands(), width, interpolation_band})};
  std::int32_t* indices = result.samples.mutable_values<std::int32_t>().data();
  float* weights = result.weights.mutable_values<float>().data();
  for (std::int64_t band = 0; band < resampling.bands(); ++band) {
    find_band_samples(resampling, band, samples);
    samples.resize(width, std::int64_t{samples.back()});
    std::ranges::copy(samples, indices + band * width);
    for (std::int64_t j = band * interpolation_band; j < resampling.band_end(band); ++j) {
      const InterpolationTap tap = resampling.tap(j);
      const std::int64_t row = band * width + (std::ranges::find(samples, tap.first) - samples.begin());
      write_tap_weights(tap, weights + row * interpolation_band + j % interpolation_band, interpolation_band);
    }
  }
  return result;
}

Value interpolate_in_bands(const Value& rows, const Resampling& resampling) {
  const InterpolationBands bands = interpolation_bands(resampling);
  Graph graph = rows.graph();
  const Value windows = transpose(gather(rows, graph.constant(bands.samples), 1), 0, 1);
  const Value outputs = transpose(matmul(windows, graph.constant(bands.weights.to(rows.dtype()))), 0, 1);
  return crop(reshape(outputs, {rows.dim(0), -1}), 1, 0, resampling.out);
}

Values decompose_interpolate1d(const Values& inputs, const Attributes& attributes, const Types& results) {
  const Value& x = inputs[0];
  const Resampling resampling{static_cast<ir::Mapping>(attributes.integer("mapping")), x.dim(-1),
                              results[0].shape.back()};
  if (resampling.in * resampling.out <= dense_interpolation_limit) {
    return {matmul(x, x.graph().constant(dense_interpolation_weights(resampling).to(x.dtype())))};
  }
  return {reshape(interpolate_in_bands(reshape(x, {-1, resampling.in}), resampling), results[0].shape)};
}

TensorType interpolate1d_type(const Value& x, std::int64_t length) {
  check_float("interpolate1d", "x", x);
  check_min_rank("interpolate1d", "x", x, 1);
  check_option("interpolate1d", "the length of x", x.dim(-1), 1);
  check_option("interpolate1d", "the length", length, 1);
  return {x.dtype(), with_size(x.shape(), x.rank() - 1, length)};
}

void check_interpolate1d(const Values& inputs, const Attributes& attributes, const Types& results) {
  PUMICE_ASSERT(inputs.size() == 1 && results.size() == 1 && !results[0].shape.empty());
  const std::int64_t mapping = attributes.integer("mapping");
  PUMICE_ASSERT(mapping >= 0 && mapping <= static_cast<int>(ir::Mapping::nearest_exact));
  check_results("interpolate1d", results, {interpolate1d_type(inputs[0], results[0].shape.back())});
}

constexpr ir::OpDef interpolate1d_op{ir::Op::interpolate1d, "interpolate1d", check_interpolate1d,
                                     decompose_interpolate1d};

ir::Mapping mapping_for(const InterpolateOptions& options) {
  using ir::Mapping;
  if (options.mode == Interpolation::nearest_exact) return Mapping::nearest_exact;
  if (options.mode == Interpolation::nearest)
    return options.align_corners ? Mapping::nearest_aligned : Mapping::nearest;
  return options.align_corners ? Mapping::linear_aligned : Mapping::linear_half_pixel;
}

}  // namespace
}  // namespace pumice::ops

namespace pumice {

Value interpolate1d(const Value& x, std::int64_t length, const InterpolateOptions& options) {
  const TensorType result = ops::interpolate1d_type(x, length);
  if (result == x.type()) return x;
  return ops::emit(ops::interpolate1d_op, {x},
                   Attributes().set_integer("mapping", static_cast<int>(ops::mapping_for(options))), result);
}

}  // namespace pumice
