#pragma once

// The fused kernels that the CPU and Vulkan backends run. Each states the layouts that lowering guarantees.
// Axes are flat (one dim) unless said otherwise, and no view is empty. A float operand may be f32, f16 or bf16,
// whatever the others are, unless said otherwise; arithmetic is f32. A kernel's results never overlap its operands,
// but for those marked "in place".

#include <array>
#include <string>
#include <variant>

#include "ir/op.h"
#include "plan/view.h"

namespace pumice::plan {

/// One step of an elementwise program. Operands are the indices of earlier steps.
struct Instruction {
  /// An elementwise op; or `input`, which loads inputs[input]; or `gather_elements`, which does so `stride` times
  /// operand 0 further on, that index being wrapped and clamped to `limit` entries; or `constant`.
  ir::Op op = ir::Op::input;
  /// Of the result. Floats stay f32 between steps: only a `cast` rounds to f16 or bf16.
  DType dtype = DType::f32;
  std::array<int, 3> operands = {-1, -1, -1};
  int input = -1;
  std::int64_t stride = 0, limit = 0;
  float real = 0;            ///< A float constant, or an activation's alpha.
  std::int64_t integer = 0;  ///< Any other constant.
};

inline constexpr int max_elementwise_inputs = 6;
inline constexpr int max_elementwise_steps = 24;

/// Any chain of elementwise ops, gathers and copies. The last step is stored, converted to `out`'s float dtype.
/// The views have one shape of rank >= 1, in the order of `out`'s strides, largest first, and have any strides.
struct Elementwise {
  std::vector<View> inputs;
  std::vector<Instruction> program;
  View out;
  /// An i32 scalar, if present: the store moves `start_stride` times it further on, after clamping to 0..start_max.
  View start = {};
  std::int64_t start_stride = 0, start_max = 0;
};

/// out[row] = op over x[row, :]. Rows and columns have any strides; rows may be nested; `out` is contiguous.
struct Reduce {
  ir::Op op;
  View x, out;
};

/// result = activation(scale * sum + bias) + residual
struct Epilogue {
  float scale = 1;
  View bias = {};  ///< f32, contiguous, one for each output column or channel.
  std::optional<ir::Op> activation = {};
  float alpha = 0;
  View residual = {};  ///< Shaped as the result, and bound by the same rules.
};

/// The parameters of a layer norm. Gain and bias are f32 and contiguous, and both present or both absent.
struct Norm {
  View gain = {}, bias = {};
  float epsilon = 0;
};

/// out [batch, M, N] = a [batch, M, K] times the transpose of b [batch, N, K].
/// The last axis of each is adjacent. The batch axes have the same one or two dims. Rows of `a` may overlap.
struct Matmul {
  View a, b, out;
  Epilogue epilogue = {};
  /// Only where `Target::accepts`: the rows of `a` are normalised first, and then also stored to `normalized`,
  /// [1, M, K] with adjacent columns, if that is present.
  std::optional<Norm> prologue = {};
  View normalized = {};
};

/// x [N, C, H, W] and out [N, O, OH, OW] have any strides; `out` is channels-last where x is.
/// w is [KH, KW, C/groups, O], contiguous.
struct Conv {
  View x, w, out;
  std::array<std::int64_t, 2> stride, padding, dilation;  ///< The padding is top and left.
  std::int64_t groups = 1;
  Epilogue epilogue = {};
  /// Only where `Target::accepts`: each cell of the result is also normalised over its channels, into `normalized`.
  std::optional<Norm> norm = {};
  View normalized = {};
};

/// [rows, C] with adjacent columns.
struct LayerNorm {
  View x, out;
  Norm norm;
};

/// [rows, C] with adjacent columns.
struct Softmax {
  View x, out;
};

/// q [B, H, Lq, D], k [B, H, Lk, D], v [B, H, Lk, Dv], out [B, H, Lq, Dv]; q, k and v have one dtype.
/// B and the lengths may have two dims. B is split alike in all four, Lq in q and out, and Lk in k and v.
/// Unless `Target::accepts` another layout, all four are contiguous.
struct Attention {
  View q, k, v, out;
  View key_lengths = {};  ///< Contiguous.
  float scale = 1;
  bool causal = false;
};

/// ops::cached_attention. The last axes of q, k and v are adjacent, and the three have the same strides.
/// Everything else is contiguous. The caches are updated in place.
struct CachedAttention {
  View q, k, v, keys, values, position, ancestors, out;
  float scale = 1;
};

/// ops::search_step. Everything is contiguous, and the state is updated in place.
struct SearchStep {
  View logits, rules, tokens, ancestors, scores, position, last, log;
  int beams = 1;
};

/// x [rows, I] to out [rows, O], with adjacent columns.
struct Interpolate {
  View x, out;
  ir::Mapping mapping;
};

/// Contiguous logits [N, C], targets [N, C] or i32 [N], and f32 out [N].
struct CrossEntropy {
  View logits, targets, out;
  float smoothing = 0;
  std::int64_t ignore_index = -100;
};

using Kernel = std::variant<Elementwise, Reduce, Matmul, Conv, LayerNorm, Softmax, Attention, CachedAttention,
                            SearchStep, Interpolate, CrossEntropy>;

/// The views that are present. One that is updated in place is in both lists.
std::vector<View*> reads_of(Kernel& kernel);
std::vector<View*> writes_of(Kernel& kernel);
std::vector<const View*> reads_of(const Kernel& kernel);
std::vector<const View*> writes_of(const Kernel& kernel);

/// For listings and profiles.
struct KernelCost {
  std::string name;  ///< "matmul 2304x2048x512 +bias +gelu"
  double bytes = 0;
  double flops = 0;
};
KernelCost cost_of(const Kernel& kernel);

}  // namespace pumice::plan
