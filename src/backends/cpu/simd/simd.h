#pragma once

// The inner loops, which alone are compiled for each instruction set. They know nothing of views or threads.
// None reads or writes past the counts it is given, unless it says that it works on whole vectors.

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

#include "ir/op.h"

namespace pumice::cpu {

using Index = std::int64_t;

/// Six rows of two vectors fill sixteen registers, and six of four fill thirty-two.
inline constexpr Index tile_rows = 6;
/// Every `Simd::lanes` divides this.
inline constexpr Index max_lanes = 16;

/// A matrix shaped like a product's result that its epilogue will touch. Each tile requests its part from memory
/// as it starts, and so hides the wait.
struct Upcoming {
  const float* data = nullptr;
  Index row = 0;
};

/// c [rows, columns] = a [rows, depth] b [depth, columns], on whole vectors of columns. Strides count elements.
/// Each sum is taken in order of depth, so no result depends on how a product is cut up.
struct Product {
  Index rows = 0, columns = 0, depth = 0;
  const float* a = nullptr;
  Index a_row = 0, a_step = 1;
  const void* b = nullptr;
  Index b_step = 0;
  Index b_panel = 0;                     ///< From one `Simd::panel` of columns to the next.
  bool b_is_half = false;                ///< Then b is f16, and the work is on whole panels.
  const Index* b_row_offsets = nullptr;  ///< If present, these replace `b_step`, and likewise.
  float* c = nullptr;
  Index c_row = 0;
  bool accumulate = false;
  std::array<Upcoming, 2> upcoming = {};
};

/// Activations are quantised this many at a time. Trained models have a few huge channels, and one scale for a whole
/// row would leave the others a handful of steps.
inline constexpr Index int8_group = 128;

/// A group of activations x is stored as bytes q, with x = scale (q - zero).
struct GroupScale {
  float scale, zero;
};

/// As `Product`, over bytes, on whole panels. The depth is a multiple of 4.
struct Int8Product {
  Index rows = 0, columns = 0, depth = 0;
  const std::uint8_t* a = nullptr;       ///< [rows, depth], from `Simd::quantize`.
  const GroupScale* a_scales = nullptr;  ///< [rows, groups]
  const std::int8_t* b = nullptr;        ///< [panels, depth / 4, panel, 4]
  const float* b_scales = nullptr;
  const float* b_sums = nullptr;  ///< [panels, groups, panel]
  float* c = nullptr;
  Index c_row = 0;
  std::array<Upcoming, 2> upcoming = {};
};

/// out = activation(scale * sums + biases) + residual, over [rows, columns]. `out` may be `sums`.
struct Finish {
  Index rows = 0, columns = 0;
  const float* sums = nullptr;
  Index sums_row = 0;
  float scale = 1;
  const float* column_bias = nullptr;
  const float* row_bias = nullptr;
  std::optional<ir::Op> activation = {};
  float alpha = 0;
  const float* residual = nullptr;
  Index residual_row = 0;
  float* out = nullptr;
  Index out_row = 0;
};

/// out[cell, c] = the sum over taps t of x[cell * x_step + x_offsets[t] + c] * w[w_offsets[t] + c]
struct Depthwise {
  Index cells = 0, channels = 0, taps = 0;
  const void* x = nullptr;
  DType dtype = DType::f32;
  Index x_step = 0;
  const Index* x_offsets = nullptr;
  const float* w = nullptr;
  const Index* w_offsets = nullptr;
  float* out = nullptr;
};

/// The cells of a `Sliding` that are summed together. The sides of most classifiers' feature maps are multiples of it.
inline constexpr Index sliding_cells = 7;

/// Part of a line of a depthwise convolution whose windows overlap, so that one load serves several taps:
/// out[cell, c] = the sum over r and t of x[r * x_row + column * x_column + c] * w[r, t, c],
/// where column = left + cell * stride + t, and x is 0 outside the columns 0..width.
struct Sliding {
  Index cells = 0, channels = 0, rows = 0;
  Index taps = 0;    ///< 3 or 5
  Index stride = 0;  ///< 1 or 2
  Index left = 0, width = 0;
  const float* x = nullptr;
  Index x_row = 0, x_column = 0;
  const float* w = nullptr;
  float* out = nullptr;
};

/// clamp(x * scale + offset, low, high), with the product rounded. A NaN stays. The defaults change no x, not even -0.
struct Ramp {
  float scale = 1, offset = -0.0F;
  float low = -std::numeric_limits<float>::infinity(), high = std::numeric_limits<float>::infinity();
};

/// `count` rows of `width` floats, row i starting `offsets[i]` elements after `base`.
struct Rows {
  const void* base = nullptr;
  DType dtype = DType::f32;
  const Index* offsets = nullptr;
  Index count = 0, width = 0;
};

/// A softmax down each column of a matrix that arrives some rows at a time. It works on whole vectors.
struct ColumnSoftmax {
  float* largest = nullptr;  ///< Starts as the lowest finite float.
  float* sum = nullptr;      ///< Starts as 0.
  float* rescale = nullptr;  ///< Receives the factor by which the earlier rows have shrunk.
};

/// The sums that cross-entropy needs of some logits x and targets t, with d = x - largest.
struct EntropyTerms {
  float largest, exp_d, t_d, t, d;
};

/// The inner loops of one instruction set.
struct Simd {
  const char* name;
  Index lanes;  ///< Floats in a vector.
  Index panel;  ///< Columns in a tile of a product.

  /// Whether converting f16 takes no time from multiplications, so that no block of weights is worth widening.
  bool converts_for_free = false;

  void (*multiply)(const Product&);
  void (*finish)(const Finish&);
  /// out = ramp(x), times `factors` unless that is null. `out` may be either of them.
  void (*ramp)(const Ramp& ramp, const float* x, const float* factors, float* out, Index count);
  void (*depthwise)(const Depthwise&);
  void (*slide)(const Sliding&);
  /// From 4x4 cells to 16 rows of whole vectors, `plane` apart.
  void (*winograd_input)(const std::array<const float*, 16>& cells, Index channels, float* out, Index plane);
  /// From 16 such rows to 2x2 cells, `pitch` apart, on whole vectors.
  void (*winograd_output)(const float* sums, Index plane, Index channels, float* out, Index pitch);
  /// out[i] = rows[i] . x
  void (*dot_rows)(const Rows& rows, const float* x, float* out);
  /// out += the sum of weights[i] * rows[i]
  void (*mix_rows)(const Rows& rows, const float* weights, float* out);

  /// One row, with a scale for each group.
  void (*quantize)(const float* x, Index count, std::uint8_t* out, GroupScale* scales);
  void (*multiply_int8)(const Int8Product&);
  /// The most that weights 2k and 2k + 1 may add up to, either way from 0.
  int int8_pair_limit;

  /// Asks memory for `rows` stretches of `bytes`, without waiting. The addresses need not be valid.
  void (*request)(const std::byte* start, Index row_bytes, Index rows, Index bytes);
  void (*widen)(const void* x, DType dtype, float* out, Index count);
  void (*narrow)(const float* x, void* out, DType dtype, Index count);
  /// out[r, c] = x[r * x_row + c * step], for a step of 1 or 2 and at least `max_lanes` + step - 1 columns.
  void (*copy)(const float* x, Index x_row, Index step, Index rows, Index columns, float* out, Index out_row);
  /// out [columns, rows] from x [rows, columns]
  void (*transpose)(const float* x, Index x_row, Index rows, Index columns, float* out, Index out_row);
  /// out[j] = x[left[j]], moved by `weights[j]` towards the next sample. `left` never falls, and x has `size` samples.
  void (*interpolate)(const float* x, Index size, const std::int32_t* left, const float* weights, float* out,
                      Index count);

  /// The elementwise ops from floats to a float. `out` may be an operand.
  void (*unary)(ir::Op op, float alpha, const float* x, float* out, Index count);
  void (*binary)(ir::Op op, const float* x, const float* y, float* out, Index count);
  /// Folds x with `add`, `multiply`, `minimum` or `maximum`.
  float (*fold)(ir::Op op, const float* x, Index count);

  /// Gain and bias are both null or neither. `out` may be x.
  void (*layer_norm)(const float* x, const float* gain, const float* bias, float epsilon, float* out, Index count);
  /// The gain may be null. `dx` may be dy.
  void (*layer_norm_backward)(const float* x, const float* dy, const float* gain, float epsilon, float* dx,
                              Index count);
  /// The sum of exp(x - largest), whose terms also go to `out` unless that is null.
  float (*exp_sum)(const float* x, float largest, float* out, Index count);
  /// Replaces x by exp(x - largest).
  void (*softmax_columns)(float* x, Index x_row, Index rows, Index columns, const ColumnSoftmax& state);
  /// After `softmax_columns`: divides p by `sums`, and replaces g by scale p (g - the column's sum of p g).
  void (*softmax_columns_backward)(float* p, float* g, Index pitch, Index rows, Index columns, const float* sums,
                                   float scale);
  /// On whole vectors.
  void (*scale_columns)(float* x, Index x_row, Index rows, Index columns, const float* factors);
  /// `targets` may be null.
  EntropyTerms (*entropy_terms)(const float* logits, const float* targets, Index count);
  /// The loss of each column of logits and targets [classes, pitch], on whole vectors.
  void (*entropy_columns)(const float* logits, const float* targets, Index pitch, Index classes, Index columns,
                          float smoothing, float* out);
};

/// The instruction sets that this build has and this processor runs, best first. Never empty.
PUMICE_API const std::vector<Simd>& supported_simd();

}  // namespace pumice::cpu
