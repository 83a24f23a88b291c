#pragma once

// Runs of elementwise instructions that one `Simd::ramp` does in a single pass, with the same results:
// a multiplication, an addition, a maximum and a minimum with numbers, then a multiplication by any value.
// Any of them may be missing. Hard swish is all five.

#include "backends/cpu/simd/simd.h"
#include "plan/kernels/elementwise.h"

namespace pumice::cpu {

/// How to run one instruction.
struct RampStep {
  bool is_absorbed = false;  ///< Ramps have taken it in, and nothing else reads it.
  int source = -1;           ///< Unless this is -1, the instruction is `ramp` of that one.
  int factor = -1;
  Ramp ramp = {};
};

/// One for each instruction.
std::vector<RampStep> find_ramps(const std::vector<plan::Instruction>& program);

}  // namespace pumice::cpu
