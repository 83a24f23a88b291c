#pragma once

#include <pumice/graph.h>

namespace pumice::ir {

/// Every kind of node. A node's public name is its enumerator's; attributes are in braces.
/// A result's shape is never repeated in an attribute. Nothing broadcasts or converts implicitly.
enum class Op {
  // Leaves.
  input,
  state,
  param,
  constant,

  // Primitives that move data.
  reshape,          // (x)
  transpose,        // (x) {order}: result axis i is axis order[i]
  slice,            // (x) {starts, steps}, one each an axis; a step may be negative
  broadcast,        // (x) of the result's rank; axes of size 1 are stretched
  unfold,           // (x) {axis, step, dilation}: windows along `axis`, their taps on a new last axis
  concat,           // (parts...) {axis}
  gather_elements,  // (x, i32 or i64 indices) {axis}: the other axes match; negative indices wrap, then all are clamped
  slice_update,     // (x, update, i32 scalar start) {axis}: the start is clamped so that the update fits

  // Elementwise primitives. Operands have one shape and one dtype, `select`'s bool condition aside.
  cast,  // as core/convert.h says
  negate,
  abs,
  floor,  // floats only, from here to erf
  round,  // ties to even
  sqrt,
  exp,
  log,
  sin,
  cos,
  tanh,
  erf,
  add,  // integers wrap
  subtract,
  multiply,
  divide,     // integers truncate, and give 0 for a divisor of 0
  remainder,  // has the dividend's sign, as fmod and %; 0 for an integer divisor of 0
  power,      // floats only, as std::pow
  minimum,    // NaN wins; `and` for bools
  maximum,    // NaN wins; `or` for bools
  equal,      // gives bool
  less,       // gives bool
  select,     // (condition, if_true, if_false)

  // Primitives that remove the last axis, which is never empty. f32, f16, bf16 or i32; i64 too but for the product.
  reduce_sum,
  reduce_product,
  reduce_max,  // NaN wins
  reduce_min,
  argmax,  // i32: the first of the largest; NaN counts as largest

  // Primitives over floats of one dtype.
  matmul,  // (a [..., M, K], b [..., K, N]) with equal leading axes, K > 0
  conv2d,  // (x [N, C, H, W], w [O, C/groups, KH, KW]) {stride[2], padding[top, left, bottom, right], dilation[2],
           // groups}

  // Composites that a pass or the evaluator looks for. Having a kernel needs no entry. Float operands have one dtype.
  relu,
  gelu,  // with erf
  sigmoid,
  silu,
  hard_swish,  // made only by `find_hard_swishes`
  elu,         // {alpha}
  leaky_relu,  // {alpha}
  pad,         // (x) {before, after, value}: counts >= 0, one each an axis; `value` is a real
  softmax,     // (x) along the last axis
  layer_norm,  // (x) or (x, gain [C], bias [C]) along the last axis {epsilon}
  // (q [B, H, Lq, D], k [B, H, Lk, D], v [B, H, Lk, Dv]) and maybe (i32 key_lengths [B], clamped to 1..Lk)
  // {scale, causal}. Causal: query i sees keys 0..i. Keys past a length may hold NaN, and must not matter.
  // "masked_attention" has an additive mask [B, H, Lq, Lk], of any float dtype, after v.
  attention,
  cached_attention,  // see ops/decoding.h
  search_step,       // see ops/decoding.h
  interpolate1d,     // (x [..., L]) {mapping}, a `Mapping`
  // (logits [N, C], targets [N, C] or i32 classes [N]) {smoothing, ignore_index} gives f32 [N].
  // Here alone the two float dtypes may differ. An ignored row gives 0, and a class out of range NaN.
  softmax_cross_entropy,

  // Any other composite, which is known by its name alone.
  other,
};

/// Where output j of `interpolate1d` reads, for lengths I and O.
enum class Mapping {
  linear_aligned,     // j (I - 1) / (O - 1), exactly; 0 when O is 1
  nearest_aligned,    // the same, with halves rounded up
  linear_half_pixel,  // max(0, (j + 1/2) I / O - 1/2), exactly
  nearest,            // PyTorch's "nearest", with its f32 rounding
  nearest_exact,      // PyTorch's "nearest-exact", likewise
};

/// When `Precision::f16` runs a composite in f16, with each of its f32 operands and results.
enum class Half {
  never,    ///< Not as a whole. If it is decomposed, its parts go by their own rules.
  follows,  ///< When its operands are f16 already. Its results must stay near their range.
  always,
};

/// The rules of one op. Definitions have static storage, and live in src/ops/.
struct OpDef {
  Op op;
  const char* name;
  /// Checks a node's operands, attributes and result types, and throws an error that starts with the op's name.
  void (*check)(const std::vector<Value>& inputs, const Attributes& attributes,
                const std::vector<TensorType>& results) = nullptr;
  /// Builds the same results from simpler ops. Null for leaves and primitives.
  std::vector<Value> (*decompose)(const std::vector<Value>& inputs, const Attributes& attributes,
                                  const std::vector<TensorType>& results) = nullptr;
  Half half = Half::never;
  /// From dy, the gradient of a node's one float result, builds that of each operand. One that is empty, or left off
  /// the end, is not differentiable. A composite without this rule goes through its decomposition.
  std::vector<Value> (*gradient)(const Node& node, const Value& dy) = nullptr;
  int half_operands = 1 << 30;  ///< Operands after this many keep their dtype.
};

constexpr bool is_leaf(Op op) { return op <= Op::constant; }
/// Whether the result only renames elements of the operand.
constexpr bool is_view(Op op) { return op >= Op::reshape && op <= Op::unfold; }
constexpr bool is_activation(Op op) { return op >= Op::relu && op <= Op::leaky_relu; }
constexpr bool is_elementwise(Op op) { return (op >= Op::cast && op <= Op::select) || is_activation(op); }
constexpr bool is_reduction(Op op) { return op >= Op::reduce_sum && op <= Op::argmax; }

}  // namespace pumice::ir
