#pragma once

// The ops. Each function checks its arguments, throws an Error that starts with its name, and adds nodes to the graph
// of its operands. Shapes broadcast as in NumPy, dtypes never convert by themselves, and a negative axis counts from
// the end. docs/ops.md has the details.

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <utility>
#include <vector>

#include <pumice/graph.h>

namespace pumice {

// ---- Arguments

/// A value, or a number that takes the dtype of the value beside it.
class Operand {
 public:
  Operand(Value value) : value_(std::move(value)) {}
  Operand(double number) : number_(number) {}
  template <std::integral Integer>
  Operand(Integer number) : number_(static_cast<double>(number)), integer_(static_cast<std::int64_t>(number)) {
    if (*number_ > 0 && *integer_ < 0) integer_.reset();
  }
  const Value& value() const { return value_; }
  const std::optional<double>& number() const { return number_; }
  /// The exact number, if it was given as an integer that i64 holds.
  const std::optional<std::int64_t>& integer() const { return integer_; }

 private:
  Value value_;
  std::optional<double> number_;
  std::optional<std::int64_t> integer_;
};

/// One axis, or a list of them.
class Axes {
 public:
  Axes(int axis) : list_(1, axis) {}
  Axes(std::initializer_list<int> axes) : list_(axes) {}
  Axes(std::vector<int> axes) : list_(std::move(axes)) {}
  const std::vector<int>& list() const { return list_; }

 private:
  std::vector<int> list_;
};

/// `n` or `{height, width}`.
struct Size2d {
  constexpr Size2d(std::int64_t both) : height(both), width(both) {}
  constexpr Size2d(std::int64_t rows, std::int64_t columns) : height(rows), width(columns) {}
  std::int64_t height, width;
};

/// `n` or `{left, right}`.
struct Padding1d {
  constexpr Padding1d(std::int64_t both) : left(both), right(both) {}
  constexpr Padding1d(std::int64_t before, std::int64_t after) : left(before), right(after) {}
  std::int64_t left, right;
};

/// `n`, `{height, width}` or `{top, left, bottom, right}`.
struct Padding2d {
  constexpr Padding2d(std::int64_t all) : Padding2d(all, all) {}
  constexpr Padding2d(std::int64_t rows, std::int64_t columns) : Padding2d(rows, columns, rows, columns) {}
  constexpr Padding2d(std::int64_t above, std::int64_t before, std::int64_t below, std::int64_t after)
      : top(above), left(before), bottom(below), right(after) {}
  std::int64_t top, left, bottom, right;
};

// ---- Constants

namespace detail {
PUMICE_API Value filled(const char* op, const Graph& graph, DType dtype, const Shape& shape, const Operand& number);
}  // namespace detail

PUMICE_API Value full(const Graph& graph, DType dtype, const Shape& shape, double value);
Value full(const Graph& graph, DType dtype, const Shape& shape, std::integral auto value) {
  return detail::filled("full", graph, dtype, shape, value);
}
/// 0, 1, ..., length - 1.
PUMICE_API Value iota(const Graph& graph, DType dtype, std::int64_t length);

// ---- Moving data

/// One size may be -1.
PUMICE_API Value reshape(const Value& x, const Shape& shape);
/// Inserts an axis of size 1, which becomes `axis` of the result.
PUMICE_API Value unsqueeze(const Value& x, int axis);
/// Removes an axis of size 1.
PUMICE_API Value squeeze(const Value& x, int axis);
/// Axis i of the result is axis order[i].
PUMICE_API Value transpose(const Value& x, const std::vector<int>& order);
/// Swaps two axes.
PUMICE_API Value transpose(const Value& x, int first, int second);
/// Python's x[start:stop:step] along one axis: negative bounds count from the end, and bounds are clamped.
PUMICE_API Value slice(const Value& x, int axis, std::int64_t start, std::int64_t stop, std::int64_t step = 1);
/// `length` entries from `start` on, which must all exist.
PUMICE_API Value crop(const Value& x, int axis, std::int64_t start, std::int64_t length);
PUMICE_API Value broadcast_to(const Value& x, const Shape& shape);
/// Windows of `size` taps along `axis`, which then counts the windows. The taps lie on a new last axis.
PUMICE_API Value unfold(const Value& x, int axis, std::int64_t size, std::int64_t step, std::int64_t dilation = 1);
PUMICE_API Value concat(const std::vector<Value>& parts, int axis);
/// Parts of the given sizes, which must add up to the axis.
PUMICE_API std::vector<Value> split(const Value& x, const std::vector<std::int64_t>& sizes, int axis);

enum class PadMode { constant, reflect, edge, wrap };
struct PadOptions {
  PadMode mode = PadMode::constant;
  double value = 0;
};
/// The lists have one length, and apply to that many last axes. A negative count crops.
PUMICE_API Value pad(const Value& x, const std::vector<std::int64_t>& before, const std::vector<std::int64_t>& after,
                     const PadOptions& options = {});

/// NumPy's `take`: `axis` is replaced by the axes of the i32 or i64 `indices`. Negative indices count from the end,
/// and those out of range are clamped.
PUMICE_API Value gather(const Value& x, const Value& indices, int axis = 0);
/// PyTorch's `gather`: the result has the shape of `indices`, each of which replaces its own position along `axis`.
PUMICE_API Value gather_elements(const Value& x, const Value& indices, int axis);
/// x with `update` written along `axis` from `start` on. That is one i32, clamped so that the update fits.
PUMICE_API Value slice_update(const Value& x, const Value& update, const Value& start, int axis);

// ---- Elementwise

/// Floats become integers by truncation; anything but 0 is true.
PUMICE_API Value cast(const Value& x, DType dtype);

PUMICE_API Value negate(const Value& x);
PUMICE_API Value abs(const Value& x);
PUMICE_API Value floor(const Value& x);
PUMICE_API Value ceil(const Value& x);
/// Ties go to the even number.
PUMICE_API Value round(const Value& x);
PUMICE_API Value sqrt(const Value& x);
PUMICE_API Value rsqrt(const Value& x);
PUMICE_API Value exp(const Value& x);
PUMICE_API Value log(const Value& x);
PUMICE_API Value sin(const Value& x);
PUMICE_API Value cos(const Value& x);
PUMICE_API Value tanh(const Value& x);
PUMICE_API Value erf(const Value& x);

PUMICE_API Value add(const Operand& a, const Operand& b);
PUMICE_API Value subtract(const Operand& a, const Operand& b);
PUMICE_API Value multiply(const Operand& a, const Operand& b);
/// Integers truncate, and give 0 for a divisor of 0.
PUMICE_API Value divide(const Operand& a, const Operand& b);
/// Has the sign of `a`, as fmod and % do.
PUMICE_API Value remainder(const Operand& a, const Operand& b);
PUMICE_API Value power(const Operand& a, const Operand& b);
/// In these three, NaN wins.
PUMICE_API Value minimum(const Operand& a, const Operand& b);
PUMICE_API Value maximum(const Operand& a, const Operand& b);
PUMICE_API Value clamp(const Value& x, const Operand& low, const Operand& high);

inline Value operator-(const Value& x) { return negate(x); }
inline Value operator+(const Value& a, const Operand& b) { return add(a, b); }
inline Value operator-(const Value& a, const Operand& b) { return subtract(a, b); }
inline Value operator*(const Value& a, const Operand& b) { return multiply(a, b); }
inline Value operator/(const Value& a, const Operand& b) { return divide(a, b); }
inline Value operator+(double a, const Value& b) { return add(a, b); }
inline Value operator-(double a, const Value& b) { return subtract(a, b); }
inline Value operator*(double a, const Value& b) { return multiply(a, b); }
inline Value operator/(double a, const Value& b) { return divide(a, b); }
Value operator+(std::integral auto a, const Value& b) { return add(a, b); }
Value operator-(std::integral auto a, const Value& b) { return subtract(a, b); }
Value operator*(std::integral auto a, const Value& b) { return multiply(a, b); }
Value operator/(std::integral auto a, const Value& b) { return divide(a, b); }

PUMICE_API Value equal(const Operand& a, const Operand& b);
PUMICE_API Value not_equal(const Operand& a, const Operand& b);
PUMICE_API Value less(const Operand& a, const Operand& b);
PUMICE_API Value less_equal(const Operand& a, const Operand& b);
PUMICE_API Value greater(const Operand& a, const Operand& b);
PUMICE_API Value greater_equal(const Operand& a, const Operand& b);
PUMICE_API Value logical_not(const Value& x);
PUMICE_API Value logical_and(const Value& a, const Value& b);
PUMICE_API Value logical_or(const Value& a, const Value& b);
PUMICE_API Value logical_xor(const Value& a, const Value& b);
/// Two numbers give f32.
PUMICE_API Value select(const Value& condition, const Operand& if_true, const Operand& if_false);

PUMICE_API Value relu(const Value& x);
PUMICE_API Value leaky_relu(const Value& x, double negative_slope = 0.01);
PUMICE_API Value elu(const Value& x, double alpha = 1);
PUMICE_API Value gelu(const Value& x);
PUMICE_API Value gelu_tanh(const Value& x);
PUMICE_API Value sigmoid(const Value& x);
PUMICE_API Value silu(const Value& x);
PUMICE_API Value softplus(const Value& x);

// ---- Reductions. Without `axes`, over every axis. The result has the dtype of x.

PUMICE_API Value sum(const Value& x);
PUMICE_API Value sum(const Value& x, const Axes& axes, bool keepdims = false);
PUMICE_API Value mean(const Value& x);
PUMICE_API Value mean(const Value& x, const Axes& axes, bool keepdims = false);
PUMICE_API Value product(const Value& x);
PUMICE_API Value product(const Value& x, const Axes& axes, bool keepdims = false);
PUMICE_API Value max(const Value& x);
PUMICE_API Value max(const Value& x, const Axes& axes, bool keepdims = false);
PUMICE_API Value min(const Value& x);
PUMICE_API Value min(const Value& x, const Axes& axes, bool keepdims = false);
/// These two give the i32 index of the first extreme, or of the first NaN.
PUMICE_API Value argmax(const Value& x, int axis, bool keepdims = false);
PUMICE_API Value argmin(const Value& x, int axis, bool keepdims = false);

// ---- Matrices and convolutions. Layouts and options are PyTorch's. An empty Value is no bias.
// The forms without a bias are templates so that `conv1d(x, w, {})`, which fits both forms, picks the other.

PUMICE_API Value matmul(const Value& a, const Value& b);
/// x [..., K] by weight [N, K], plus bias [N].
PUMICE_API Value linear(const Value& x, const Value& weight, const Value& bias = {});

struct Conv1dOptions {
  std::int64_t stride = 1;
  Padding1d padding = 0;
  std::int64_t dilation = 1;
  std::int64_t groups = 1;
};
/// x [N, C_in, L] by weight [C_out, C_in / groups, K].
PUMICE_API Value conv1d(const Value& x, const Value& weight, const Value& bias, const Conv1dOptions& options = {});
template <class = void>
Value conv1d(const Value& x, const Value& weight, const Conv1dOptions& options = {}) {
  return conv1d(x, weight, Value(), options);
}

struct Conv2dOptions {
  Size2d stride = 1;
  Padding2d padding = 0;
  Size2d dilation = 1;
  std::int64_t groups = 1;
};
/// x [N, C_in, H, W] by weight [C_out, C_in / groups, KH, KW].
PUMICE_API Value conv2d(const Value& x, const Value& weight, const Value& bias, const Conv2dOptions& options = {});
template <class = void>
Value conv2d(const Value& x, const Value& weight, const Conv2dOptions& options = {}) {
  return conv2d(x, weight, Value(), options);
}

struct ConvTranspose1dOptions {
  std::int64_t stride = 1;
  Padding1d padding = 0;
  std::int64_t dilation = 1;
  std::int64_t output_padding = 0;
  std::int64_t groups = 1;
};
/// x [N, C_in, L] by weight [C_in, C_out / groups, K].
/// The result's length is (L - 1) stride - 2 padding + dilation (K - 1) + output_padding + 1.
PUMICE_API Value conv_transpose1d(const Value& x, const Value& weight, const Value& bias,
                                  const ConvTranspose1dOptions& options = {});
template <class = void>
Value conv_transpose1d(const Value& x, const Value& weight, const ConvTranspose1dOptions& options = {}) {
  return conv_transpose1d(x, weight, Value(), options);
}

struct ConvTranspose2dOptions {
  Size2d stride = 1;
  Padding2d padding = 0;
  Size2d dilation = 1;
  Size2d output_padding = 0;
  std::int64_t groups = 1;
};
/// x [N, C_in, H, W] by weight [C_in, C_out / groups, KH, KW].
PUMICE_API Value conv_transpose2d(const Value& x, const Value& weight, const Value& bias,
                                  const ConvTranspose2dOptions& options = {});
template <class = void>
Value conv_transpose2d(const Value& x, const Value& weight, const ConvTranspose2dOptions& options = {}) {
  return conv_transpose2d(x, weight, Value(), options);
}

// ---- Pooling, over the last axis or the last two

struct Pool1dOptions {
  std::int64_t stride = 0;  ///< 0 for the kernel's size.
  Padding1d padding = 0;
  std::int64_t dilation = 1;
  bool ceil_mode = false;
  bool count_include_pad = true;  ///< For averages.
};
PUMICE_API Value max_pool1d(const Value& x, std::int64_t kernel, const Pool1dOptions& options = {});
PUMICE_API Value avg_pool1d(const Value& x, std::int64_t kernel, const Pool1dOptions& options = {});

struct Pool2dOptions {
  Size2d stride = 0;  ///< 0 for the kernel's size.
  Padding2d padding = 0;
  Size2d dilation = 1;
  bool ceil_mode = false;
  bool count_include_pad = true;  ///< For averages.
};
PUMICE_API Value max_pool2d(const Value& x, Size2d kernel, const Pool2dOptions& options = {});
PUMICE_API Value avg_pool2d(const Value& x, Size2d kernel, const Pool2dOptions& options = {});

// ---- Normalisation. A gain or bias has one entry a channel, and may be an empty Value.

PUMICE_API Value softmax(const Value& x, int axis = -1);
PUMICE_API Value log_softmax(const Value& x, int axis = -1);

struct NormOptions {
  double epsilon = 1e-5;
};
/// Along the last axis.
PUMICE_API Value layer_norm(const Value& x, const NormOptions& options = {});
PUMICE_API Value layer_norm(const Value& x, const Value& gain, const Value& bias, const NormOptions& options = {});
/// x [N, C, ...], with stored statistics.
PUMICE_API Value batch_norm(const Value& x, const Value& running_mean, const Value& running_variance, const Value& gain,
                            const Value& bias, const NormOptions& options = {});
/// x [N, C, ...].
PUMICE_API Value group_norm(const Value& x, std::int64_t groups, const NormOptions& options = {});
PUMICE_API Value group_norm(const Value& x, std::int64_t groups, const Value& gain, const Value& bias,
                            const NormOptions& options = {});
PUMICE_API Value instance_norm(const Value& x, const NormOptions& options = {});
PUMICE_API Value instance_norm(const Value& x, const Value& gain, const Value& bias, const NormOptions& options = {});

// ---- Attention, resampling and loss

struct AttentionOptions {
  std::optional<double> scale = {};  ///< 1 / sqrt(D) unless given.
  bool causal = false;               ///< Query i sees keys 0..i.
  Value key_lengths = {};            ///< i32 [B], clamped to 1..Lk. Later keys and values may hold anything.
  /// Broadcasts to [B, H, Lq, Lk]: floats that are added to the scaled scores, or bools that are true where a key is
  /// seen. A query that sees no key gives zeros.
  Value mask = {};
};
/// softmax(scale q k') v, for q [B, H, Lq, D], k [B, H, Lk, D] and v [B, H, Lk, Dv].
PUMICE_API Value attention(const Value& q, const Value& k, const Value& v, const AttentionOptions& options = {});

enum class Interpolation { linear, nearest, nearest_exact };
struct InterpolateOptions {
  Interpolation mode = Interpolation::linear;
  /// Output j reads position j (L_in - 1) / (L_out - 1), and `nearest` rounds halves up.
  /// False gives PyTorch's mode of the same name. `nearest_exact` is always PyTorch's.
  bool align_corners = true;
};
/// Resamples the last axis.
PUMICE_API Value interpolate1d(const Value& x, std::int64_t length, const InterpolateOptions& options = {});

enum class Reduction { none, sum, mean };
struct CrossEntropyOptions {
  std::int64_t ignore_index = -100;  ///< Rows of this class give 0, and do not count towards a mean.
  Reduction reduction = Reduction::none;
  double label_smoothing = 0;
};
/// logsumexp(logits) - sum(targets logits) along the last axis, in f32. `targets` is either floats of the logits'
/// shape, or one i32 or i64 class a row. A class out of range gives NaN.
PUMICE_API Value softmax_cross_entropy(const Value& logits, const Value& targets,
                                       const CrossEntropyOptions& options = {});

}  // namespace pumice
