#pragma once

#include <array>

#include "plan/lowering.h"

namespace pumice::plan {

/// One instruction of an elementwise program. Operands are the indices of earlier ones.
struct Instruction {
  /// An elementwise op; `constant`; `input`, which loads inputs[input] at the element's own offset; or
  /// `gather_elements`, which loads it at offset + stride * clamp(i < 0 ? i + limit : i, 0, limit - 1), for i = operand
  /// 0.
  ir::Op op = ir::Op::input;
  /// Of the result. Floats stay f32 between instructions: only a `cast` rounds to f16 or bf16.
  DType dtype = DType::f32;
  std::array<int, 3> operands = {-1, -1, -1};
  int input = -1;
  std::int64_t stride = 0, limit = 0;
  float real = 0;            ///< A float constant, or an activation's alpha.
  std::int64_t integer = 0;  ///< Any other constant.
};

inline constexpr int max_elementwise_inputs = 6;
inline constexpr int max_instructions = 24;

/// Any chain of elementwise ops, gathers and copies. The last result is stored, converted to `out`'s float dtype.
/// The views have one shape of rank >= 1, in the order of `out`'s strides, largest first, and have any strides.
struct Elementwise {
  std::vector<View> inputs;
  std::vector<Instruction> program;
  View out;
  /// An i32 scalar, if present: the store goes to offset + start_stride * clamp(start, 0, start_max).
  View start = {};
  std::int64_t start_stride = 0, start_max = 0;
  /// With `start`, the whole tensor that `out` is part of. The rest of it must already be there.
  View whole = {};
  PUMICE_OPERANDS(reads(start, inputs, whole), writes(out), settings(program, start_stride, start_max))

  bool canonicalize(const Target& target);
  KernelCost cost() const;
  /// For an elementwise op, an activation or `gather_elements`.
  static std::vector<View> lower(Lowering& lowering, const Node& node);
};

/// A program that loads its one input.
std::vector<Instruction> copy_program(DType dtype);
Instruction constant_instruction(const Tensor& scalar, DType dtype);
/// Whether the kernel stores what it loads, with at most a change of float dtype.
bool is_copy(const Elementwise& kernel);
/// Emits the kernel, first copying any input whose dims do not line up with the others'.
void emit_elementwise(Lowering& lowering, Elementwise kernel);

}  // namespace pumice::plan
